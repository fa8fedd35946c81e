// The output of an NHWC layer whose groups are whole pieces. The sums start from the biases and residuals, which so
// arrive together with the first operands. Only sums that are scaled get them at the end.

const PIXEL_FILTERS = MATRICES * FILTERS;

fn addends(row: u32, column: u32) -> mat2x4f {
    let own = 4u * first_column + column;
    let channel = matrix * FILTERS + select(min(own, FILTERS - 4u * WIDTH), own, COLUMNS % BLOCK_COLUMNS == 0u);
    return piece_addends(channel, clamped_row(row, 1u) * PIXEL_FILTERS + channel);
}

fn start_piece(row: u32, column: u32) -> mat2x4f {
    if SCALES_ROWS {
        return mat2x4f();
    }
    return addends(row, column);
}

fn finish_piece(row: u32, column: u32, sums: mat2x4f) {
    var total = sums;
    if SCALES_ROWS {
        total += addends(row, column);
    }
    if is_inside(row, column / 4u) {
        let channel = matrix * FILTERS + 4u * first_column + column;
        set_piece((first_row + row) * PIXEL_FILTERS + channel, activate(total[0]), activate(total[1]));
    }
}
