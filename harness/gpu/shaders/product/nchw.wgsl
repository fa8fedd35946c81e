// An NCHW convolution as a product: a row for each filter, a column for each pixel, a matrix for each group.
// Each image's pixels are padded to whole quads.

const PLANE = OUT_H * OUT_W;
const PLANE_QUADS = (PLANE + 3u) / 4u;
const GROUP_CHANNELS = IN_C / MATRICES;

fn left(row: u32, quad: u32) -> array<Quad, 1> {
    return array<Quad, 1>(weights4((matrix * ROWS + row) * PITCH + 4u * quad));
}

fn emit(row: u32, column: u32, sums: Quad) {
    let channel = matrix * ROWS + row;
    let pixel = column % PLANE_QUADS * 4u;
    finish(sums, channel, (column / PLANE_QUADS * OUT_C + channel) * PLANE + pixel, PLANE - pixel);
}
