fn element(index: u32) -> i32 {
    let steps = round(divide(x(index), x_scale(index)));
    return i32(clamp(steps + f32(x_zero(index)), 0.0, 255.0));
}
