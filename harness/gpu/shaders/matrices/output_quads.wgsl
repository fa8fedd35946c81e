// Any output, a quad at a time.

fn start_piece(row: u32, column: u32) -> mat2x4f {
    return mat2x4f();
}

fn finish_piece(row: u32, column: u32, sums: mat2x4f) {
    for (var quad = 0u; quad < WIDTH; quad++) { // unroll
        block_emit(row, column / 4u + quad, sums[quad]);
    }
}
