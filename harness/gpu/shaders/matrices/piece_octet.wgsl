// A layer's pieces of two quads, which in f16 take one load or store.

fn piece_addends(channel: u32, index: u32) -> mat2x4f {
    return add_residual8(bias8(channel), index);
}

fn set_piece(index: u32, low: vec4f, high: vec4f) {
    set_y8(index, low, high);
}
