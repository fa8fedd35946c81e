// An NHWC convolution as a product: a row for each pixel, a column for each filter, a matrix for each group.

fn right(k: u32, column: u32) -> Quad {
    return weights4((matrix * DEPTH + k) * PITCH + 4u * column);
}

fn emit(row: u32, column: u32, sums: Quad) {
    let channel = matrix * FILTERS + 4u * column;
    finish(sums, channel, row * MATRICES * FILTERS + channel, FILTERS - 4u * column);
}
