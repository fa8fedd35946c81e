// A pointwise convolution's f16 input for `matrices.wgsl`, sixteen bytes at a time. The depth is a multiple of eight.

fn left_piece(row: u32, quad: u32) -> array<vec4u, 1> {
    let inside = DEPTH_QUADS % CHUNK == 0u || quad < DEPTH_QUADS;
    return array(select(vec4u(), x_data[clamped_row(row) * (DEPTH / 8u) + select(0u, quad / 2u, inside)], inside));
}
