// The empty prologue. A prologue may fetch something with each octet of the input, change the octet on its way into
// workgroup memory, use that memory once the product is done, and give a factor for the sums of each row of the block.

fn fetch_prologue(round: u32, row: u32, octet: u32) {}

fn prologue(round: u32, octet: vec4u) -> vec4u {
    return octet;
}

fn end_prologue(thread: u32) {}

fn row_scale(row: u32) -> f32 {
    return 1.0;
}
