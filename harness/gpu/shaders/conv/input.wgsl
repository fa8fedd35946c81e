// A convolution's input as it is stored, less its zero point.

fn cell(index: u32, channel: u32) -> Num {
    return x(index) - INPUT_ZERO;
}

fn cells(index: u32) -> Quad {
    return x4(index) - INPUT_ZERO;
}
