// As `icbench_graph::quant::MeanParams`.
fn mean_of(total: i32) -> vec4i {
    return vec4i(to_stored(rescale(total - OFFSET, MULTIPLIER)));
}
