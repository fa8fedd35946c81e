// Pooling: four outputs a thread. `pool_cells` comes from the layout's file and `pool_result` from the number type's.

const MAX = 0u;
const AVERAGE = 1u;
const L2 = 2u;

// What one tap reads for each of the four outputs, and whether that is a real cell.
struct Cells {
    values: Quad,
    real: vec4<bool>,
}

fn run(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    if item >= ITEMS {
        return;
    }
    var totals = Quad();
    var counts = vec4i();
    for (var tap_y = 0u; tap_y < WINDOW_H; tap_y++) {
        for (var tap_x = 0u; tap_x < WINDOW_W; tap_x++) {
            let cells = pool_cells(item, tap_y, tap_x);
            var next = totals + cells.values;
            if KIND == MAX {
                next = select(max(totals, cells.values), cells.values, counts == vec4i());
            } else if KIND == L2 {
                next = totals + cells.values * cells.values;
            }
            totals = select(totals, next, cells.real);
            counts += vec4i(cells.real);
        }
    }
    // An item is four elements of a run: a pixel's channels, or a row's pixels.
    let offset = item % RUN_QUADS * 4u;
    set_y4(item / RUN_QUADS * RUN_LENGTH + offset, pool_result(totals, counts), RUN_LENGTH - offset);
}
