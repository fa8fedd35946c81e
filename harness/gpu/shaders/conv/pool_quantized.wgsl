// As `icbench_graph::quant::average`.
fn average(sums: vec4i, counts: vec4i) -> vec4i {
    if ROUNDING != FLOAT {
        return (sums + sign(sums) * (counts / 2)) / counts;
    }
    let truncated = sums / counts;
    let floors = truncated - vec4i(truncated * counts > sums);
    let twice_rests = 2 * (sums - floors * counts);
    let odd = ((floors ^ vec4i(OUTPUT_ZERO)) & vec4i(1)) == vec4i(1);
    return floors + vec4i((twice_rests > counts) | ((twice_rests == counts) & odd));
}

fn pool_result(totals: vec4i, counts: vec4i) -> vec4i {
    let values = select(average(totals, max(counts, vec4i(1))), totals, KIND == MAX);
    return clamp(select(values, vec4i(OUTPUT_ZERO), counts == vec4i()), vec4i(OUTPUT_MIN), vec4i(OUTPUT_MAX));
}
