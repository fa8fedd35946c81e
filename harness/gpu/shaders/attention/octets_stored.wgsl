// Channels of a head, where all operands are stored as aligned octets of f16. Those of a query are zero past its depth.

fn query_octet(start: u32, octet: u32) -> vec4u {
    if DEPTH % 32u != 0u && octet >= DEPTH / 8u {
        return vec4u();
    }
    return query_data[start / 8u + octet];
}

// The queries' zeros are enough, and values past the depth are not emitted.
fn key_octet(start: u32, octet: u32) -> vec4u {
    return key_data[start / 8u + min(octet, DEPTH / 8u - 1u)];
}

fn value_halves(start: u32, quad: u32) -> vec2u {
    return bitcast<vec2u>(value_data[start / 4u + min(quad, VALUE_DEPTH / 4u - 1u)]);
}
