// Floats as integers of the same order, with both zeros equal.

fn x_long(index: u32) -> Long {
    let bits = bitcast<i32>(x(index));
    return long(select(bits, -(bits & 0x7fffffff), bits < 0));
}
