// Any left operand for `matrices.wgsl`, a quad at a time.

fn left_piece(row: u32, quad: u32) -> array<vec4u, RUN> {
    let values = block_left(row, quad);
    var pieces: array<vec4u, RUN>;
    for (var i = 0u; i < RUN; i++) { // unroll
        pieces[i] = halves(values[i]);
    }
    return pieces;
}
