// As `high_product.wgsl`, with the adapter's own 64-bit integers.
fn high_product(a: i32, b: i32) -> i32 {
    return i32((i64(a) * i64(b) + (1li << 30u)) >> 31u);
}
