// Any right operand for `matrices.wgsl`, a quad at a time.

fn right_piece(k: u32, column: u32) -> vec4u {
    return halves(block_right(k, column));
}
