// The arithmetic of `tiled.wgsl`: four weights times one number of the left operand.

fn times(weights: Quad, value: Num) -> Quad {
    return weights * value;
}

// What a quad of the left operand takes away from every sum of its row.
fn row_offset(values: Quad) -> Num {
    return Num();
}
