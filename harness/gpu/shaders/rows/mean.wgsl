// A mean over any axes. `offsets` leads from a row to its start, and from ROWS times `i` to the row's element `i`.

fn reduce(share: Share) {
    var total = Num();
    for (var i = share.lane; i < LENGTH; i += LANES) {
        total += x(offsets(share.row + i * ROWS).x);
    }
    total = across_lanes(total, share.thread, false);
    if share.stores && share.lane == 0u {
        set_y4(share.row, mean_of(total), 1u);
    }
}
