// The rows are the input's pixels as they lie. The depth is a multiple of four.

fn left(row: u32, quad: u32) -> array<Quad, 1> {
    return array<Quad, 1>(cells((row * MATRICES + matrix) * DEPTH + 4u * quad));
}
