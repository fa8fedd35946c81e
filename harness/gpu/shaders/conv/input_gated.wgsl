// An NHWC convolution's input, with each image's channels multiplied by its gates on the way in.

fn cells(index: u32) -> Quad {
    return x4(index) * gate4(index / (IN_H * IN_W * IN_C) * IN_C + index % IN_C);
}
