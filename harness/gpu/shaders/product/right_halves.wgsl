// Any right operand for `matrices.wgsl`, a quad at a time.

fn right_piece(k: u32, column: u32) -> array<Halves, RIGHT_WIDTH> {
    return array<Halves, RIGHT_WIDTH>(Halves(block_right(k, column)));
}
