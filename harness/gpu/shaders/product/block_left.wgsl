// `left` for a row of the block, and zeros past the depth.

fn block_left(row: u32, quad: u32) -> array<Quad, RUN> {
    let inside = DEPTH_QUADS % CHUNK == 0u || quad < DEPTH_QUADS;
    var values = left(clamped_row(row, RUN), select(0u, quad, inside));
    for (var i = 0u; i < RUN; i++) { // unroll
        values[i] = select(Quad(), values[i], inside);
    }
    return values;
}
