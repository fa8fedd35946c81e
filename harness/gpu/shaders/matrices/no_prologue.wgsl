// The empty prologue. A prologue may fetch something with each octet of the input, and change the octet before its use.

fn fetch_prologue(slot: u32, row: u32, octet: u32) {}

fn prologue(slot: u32, octet: vec4u) -> vec4u {
    return octet;
}
