// An NHWC convolution's f16 weights for `matrices.wgsl`, sixteen bytes at a time.

fn right_piece(k: u32, column: u32) -> vec4u {
    let inside = DEPTH % (4u * CHUNK) == 0u || k < DEPTH;
    let start = (matrix * DEPTH + select(0u, k, inside)) * (PITCH / 8u);
    return select(vec4u(), weights_data[start + clamped_column(column) / 2u], inside);
}
