fn element(index: u32) -> f32 {
    return f32(x(index) - x_zero(index)) * x_scale(index);
}
