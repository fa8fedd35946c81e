// A product of two stacks of matrices, of which either may be broadcast. SHAPE is the shape of the stack.

fn left(row: u32, quad: u32) -> array<Quad, 1> {
    let values = a4(offsets(matrix).x + row * DEPTH + 4u * quad);
    return array<Quad, 1>(select(Quad(), values, 4u * quad + vec4u(0u, 1u, 2u, 3u) < vec4u(DEPTH)));
}

fn right(k: u32, column: u32) -> Quad {
    return b4(offsets(matrix).y + k * LENGTH + 4u * column);
}

fn emit(row: u32, column: u32, sums: Quad) {
    set_y4((matrix * ROWS + row) * LENGTH + 4u * column, sums, LENGTH - 4u * column);
}
