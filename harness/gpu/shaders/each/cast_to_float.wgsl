fn element(index: u32) -> f32 {
    return long_to_float(x_long(index));
}
