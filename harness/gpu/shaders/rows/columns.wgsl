// Sums the columns of a matrix of quads with a whole workgroup. `term(matrix, row, column)` gives its items.

const FAN = 8u;

var<workgroup> column_sums: array<vec4f, SUMS_SIZE>;

// Leaves the sums at the start of `column_sums`. The sizes are constants, and the whole workgroup must call it.
fn sum_columns(matrix: u32, rows: u32, columns: u32, thread: u32) {
    var lanes = clamp(THREADS / columns, 1u, (rows + 3u) / 4u);
    for (var item = thread; item < lanes * columns; item += THREADS) {
        var total = vec4f();
        for (var first = 0u; first < rows; first += FAN * lanes) {
            // Loading always and choosing afterwards keeps all loads in flight at once.
            for (var i = 0u; i < 8u; i++) { // unroll
                let row = first + i * lanes + item / columns;
                if i * lanes < rows {
                    total += select(vec4f(), term(matrix, min(row, rows - 1u), item % columns), row < rows);
                }
            }
        }
        column_sums[item] = total;
    }
    workgroupBarrier();
    while lanes > 1u {
        let fewer = (lanes + FAN - 1u) / FAN;
        if thread < fewer * columns {
            var total = vec4f();
            for (var i = 0u; i < 8u; i++) { // unroll
                let at = thread + i * fewer * columns;
                if at < lanes * columns {
                    total += column_sums[at];
                }
            }
            column_sums[thread] = total;
        }
        workgroupBarrier();
        lanes = fewer;
    }
}
