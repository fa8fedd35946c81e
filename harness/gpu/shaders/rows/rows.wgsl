// Shares out ROWS rows of LENGTH elements, LANES threads to each. Spare threads repeat the last row, since they must
// reach its barriers, and store nothing.

struct Share {
    row: u32,
    lane: u32,
    thread: u32,
    stores: bool,
}

fn run(group: u32, thread: u32) {
    let row = group * (THREADS / LANES) + select(thread % LANE_STRIDE, thread / LANES, LANE_STRIDE == 1u);
    reduce(Share(min(row, ROWS - 1u), thread / LANE_STRIDE % LANES, thread, row < ROWS));
}

// Where element `i` of a row lies, if rows run along one axis whose stride is INNER.
fn along(share: Share, i: u32) -> u32 {
    return (share.row / INNER * LENGTH + i) * INNER + share.row % INNER;
}
