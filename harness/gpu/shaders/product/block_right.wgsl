// `right` for a column of the block, and zeros past the depth.

fn block_right(k: u32, column: u32) -> Quad {
    let inside = DEPTH % (4u * CHUNK) == 0u || k < DEPTH;
    return select(Quad(), right(select(0u, k, inside), clamped_column(column)), inside);
}
