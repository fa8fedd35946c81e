// Channels of a head as f16, from operands that are stored in any way. They are zero past its depth.

fn query_octet(start: u32, octet: u32) -> vec4u {
    return octet_of(query_quad(start, 2u * octet), query_quad(start, 2u * octet + 1u));
}

fn key_octet(start: u32, octet: u32) -> vec4u {
    return octet_of(key_quad(start, 2u * octet), key_quad(start, 2u * octet + 1u));
}

fn value_halves(start: u32, quad: u32) -> vec2u {
    return bitcast<vec2u>(vec4<f16>(value_quad(start, quad)));
}
