fn pool_result(totals: vec4f, counts: vec4i) -> vec4f {
    let means = totals / vec4f(max(counts, vec4i(1)));
    return activate(select(select(means, sqrt(abs(means)), KIND == L2), totals, KIND == MAX));
}
