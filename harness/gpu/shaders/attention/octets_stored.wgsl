// Eight channels of a head, where all operands are stored as aligned octets of f16. They are zero past its depth.

fn query_octet(start: u32, octet: u32) -> vec4u {
    if DEPTH % 16u != 0u && octet >= DEPTH / 8u {
        return vec4u();
    }
    return query_data[start / 8u + octet];
}

// The queries' zeros are enough, and values past the depth are not emitted.
fn key_octet(start: u32, octet: u32) -> vec4u {
    return key_data[start / 8u + min(octet, DEPTH / 8u - 1u)];
}

fn value_octet(start: u32, octet: u32) -> vec4u {
    return value_data[start / 8u + min(octet, VALUE_DEPTH / 8u - 1u)];
}
