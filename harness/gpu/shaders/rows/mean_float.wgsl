fn mean_of(total: f32) -> vec4f {
    return activate(vec4f(total / f32(LENGTH)));
}
