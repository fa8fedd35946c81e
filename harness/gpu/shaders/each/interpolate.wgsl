// Linear resizing of an axis from LENGTH to NEW_LENGTH. A quad of `taps` holds two indices and the second's weight.

fn element(index: u32) -> f32 {
    let tap = taps4(index / INNER % NEW_LENGTH * 4u);
    let start = index / (INNER * NEW_LENGTH) * LENGTH * INNER + index % INNER;
    let weight = bitcast<f32>(tap.z);
    return x(start + u32(tap.x) * INNER) * (1.0 - weight) + x(start + u32(tap.y) * INNER) * weight;
}
