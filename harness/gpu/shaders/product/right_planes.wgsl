// The columns of a pointwise NCHW convolution are the input's planes as they lie.

fn right(k: u32, column: u32) -> Quad {
    return cells((column / PLANE_QUADS * IN_C + matrix * GROUP_CHANNELS + k) * PLANE + column % PLANE_QUADS * 4u);
}
