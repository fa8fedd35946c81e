// The rows are the pixels of a depthwise convolution that is computed on the way in. RUN divides its width.

fn left(row: u32, quad: u32) -> array<Quad, RUN> {
    var values = depthwise_tile(output_pixel(row), 4u * quad);
    for (var i = 0u; i < RUN; i++) { // unroll
        values[i] = activate_depthwise(values[i] + inner_bias4(4u * quad));
    }
    return values;
}
