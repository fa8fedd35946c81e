// As `icbench_graph::quant::BinaryParams`. `operands` holds each stored byte as prepared for the left, then the right.

fn combine(lefts: vec4i, rights: vec4i) -> vec4i {
    var stored: vec4i;
    for (var lane = 0u; lane < 4u; lane++) { // unroll
        let p = operands(u32(lefts[lane] & 255));
        let q = operands(256u + u32(rights[lane] & 255));
        stored[lane] = to_stored(rescale(select(select(p + q, p - q, KIND == SUB), p * q, KIND == MUL), MULTIPLIER));
    }
    return stored;
}
