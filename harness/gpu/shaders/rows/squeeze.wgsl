// The mean of each channel of an NHWC image over its AREA pixels, or with SQUARES its root mean square.
// A workgroup takes SHARE quads of channels.

var<private> image: u32;
var<private> first_quad: u32;

fn term(matrix: u32, pixel: u32, column: u32) -> vec4f {
    let values = x4(4u * ((image * AREA + pixel) * QUADS + min(first_quad + column, QUADS - 1u)));
    return select(values, values * values, SQUARES);
}

fn run(group: u32, thread: u32) {
    image = group / PARTS;
    first_quad = group % PARTS * SHARE;
    sum_columns(0u, AREA, SHARE, thread);
    for (var column = thread; column < SHARE && first_quad + column < QUADS; column += THREADS) {
        let means = column_sums[column] / f32(AREA);
        set_y4(4u * (image * QUADS + first_quad + column), select(means, sqrt(abs(means)), SQUARES), 4u);
    }
}
