// The columns are an NHWC convolution's filters.

fn right(k: u32, column: u32) -> Quad {
    return weights4((matrix * DEPTH + k) * PITCH + 4u * column);
}
