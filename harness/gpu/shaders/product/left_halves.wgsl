// Any left operand for `matrices.wgsl`, a quad at a time.

fn left_piece(row: u32, quad: u32) -> array<Halves, RUN * LEFT_WIDTH> {
    let values = block_left(row, quad);
    var piece: array<Halves, RUN * LEFT_WIDTH>;
    for (var i = 0u; i < RUN; i++) { // unroll
        piece[i] = Halves(values[i]);
    }
    return piece;
}
