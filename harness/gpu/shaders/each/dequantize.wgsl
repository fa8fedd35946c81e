// `factors` holds a scale and a zero point for each of the LENGTH indices of an axis whose stride is INNER.

fn element(index: u32) -> f32 {
    let at = index / INNER % LENGTH * 2u;
    return f32(x(index) - factors(at + 1u)) * bitcast<f32>(factors(at));
}
