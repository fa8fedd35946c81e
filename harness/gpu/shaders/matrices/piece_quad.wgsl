// A layer's pieces of one quad.

fn piece_addends(channel: u32, index: u32) -> mat2x4f {
    return mat2x4f(add_residual(bias4(channel), index), vec4f());
}

fn set_piece(index: u32, low: vec4f, high: vec4f) {
    set_y4(index, low, 4u);
}
