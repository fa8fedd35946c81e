// A left operand that `fetch_octet` gives in octets, each of which passes through a prologue.

const DEPTH_OCTETS = DEPTH / 8u;

var<private> next_left: array<vec4u, LEFT_ROUNDS>;

// `row` counts from the block's first, and `octet` from the chunk's.
fn fetch_slot(slot: u32, chunk: u32, row: u32, octet: u32, wanted: bool) {
    let k = chunk * CHUNK / 2u + octet;
    let source = clamped_row(row, 1u);
    next_left[slot] = fetch_octet(source, k, wanted && (2u * DEPTH_OCTETS % CHUNK == 0u || k < DEPTH_OCTETS));
    fetch_prologue(slot, source, k);
}
