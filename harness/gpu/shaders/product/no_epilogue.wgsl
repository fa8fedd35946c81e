// The empty epilogue: nothing follows the product.
fn epilogue(thread: u32) {}
