// The product over 2^31, rounded with ties upwards.
fn high_product(a: i32, b: i32) -> i32 {
    return bitcast<i32>(long_shift_right(long_add(long_multiply(long(a), long(b)), Long(1u << 30u, 0u)), 31u).x);
}
