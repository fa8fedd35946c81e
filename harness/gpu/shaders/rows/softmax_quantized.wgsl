// As `icbench_graph::quant::SoftmaxParams`. `tables` holds the terms, and then the numerators.

fn exponent(stored: i32) -> i32 {
    return stored;
}

fn term(below: i32) -> i32 {
    return tables(u32(below));
}

fn score(below: i32, total: i32) -> i32 {
    let divisor = max(bitcast<u32>(total) >> SHIFT, 1u);
    return to_stored(i32(min((u32(tables(256u + u32(below))) + divisor / 2u) / divisor, 255u)));
}
