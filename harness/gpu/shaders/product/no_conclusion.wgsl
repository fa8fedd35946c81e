// Nothing follows the product.
fn conclude(thread: u32) {}
