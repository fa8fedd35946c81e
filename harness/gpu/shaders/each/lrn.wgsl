// Local response normalisation along an axis of LENGTH whose stride is INNER.

fn element(index: u32) -> f32 {
    let position = index / INNER % LENGTH;
    let start = index - position * INNER;
    var squares = 0.0;
    for (var i = position - min(position, BEFORE); i <= min(position + AFTER, LENGTH - 1u); i++) {
        let value = x(start + i * INNER);
        squares += value * value;
    }
    return x(index) * pow(BIAS + ALPHA * squares, -BETA);
}
