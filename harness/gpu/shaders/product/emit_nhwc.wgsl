// An NHWC convolution as a product: a row for each pixel, a column for each filter, a matrix for each group.

fn emit(row: u32, column: u32, sums: Quad) {
    let channel = matrix * FILTERS + 4u * column;
    finish(sums, channel, row * MATRICES * FILTERS + channel, FILTERS - 4u * column);
}
