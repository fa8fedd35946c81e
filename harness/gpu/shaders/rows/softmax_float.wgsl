fn exponent(value: f32) -> f32 {
    return BETA * value;
}

fn term(below: f32) -> f32 {
    return exp(-below);
}

fn score(below: f32, total: f32) -> f32 {
    return term(below) / total;
}
