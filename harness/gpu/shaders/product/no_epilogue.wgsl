// The empty epilogue: nothing follows the product.
fn conclude(thread: u32) {}
