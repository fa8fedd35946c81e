// `emit` for a place in the block.

fn block_emit(row: u32, column: u32, sums: Quad) {
    if is_inside(row, column) {
        emit(first_row + row, first_column + column, sums);
    }
}
