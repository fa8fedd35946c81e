// Eight channels of a head as f16, from operands that are stored in any way. They are zero past its depth.

fn query_octet(start: u32, octet: u32) -> vec4u {
    return halves(query_quad(start, 2u * octet), query_quad(start, 2u * octet + 1u));
}

fn key_octet(start: u32, octet: u32) -> vec4u {
    return halves(key_quad(start, 2u * octet), key_quad(start, 2u * octet + 1u));
}

fn value_octet(start: u32, octet: u32) -> vec4u {
    return halves(value_quad(start, 2u * octet), value_quad(start, 2u * octet + 1u));
}
