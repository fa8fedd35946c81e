// A prologue that multiplies each image's channels by its gates.

var<private> next_gates: array<vec4u, LEFT_ROUNDS>;

fn fetch_prologue(slot: u32, row: u32, octet: u32) {
    next_gates[slot] = gate_data[row / (OUT_H * OUT_W) * PIXEL_OCTETS + min(octet, PIXEL_OCTETS - 1u)];
}

fn prologue(slot: u32, octet: vec4u) -> vec4u {
    let low = bitcast<vec4<f16>>(octet.xy) * bitcast<vec4<f16>>(next_gates[slot].xy);
    let high = bitcast<vec4<f16>>(octet.zw) * bitcast<vec4<f16>>(next_gates[slot].zw);
    return vec4u(bitcast<vec2u>(low), bitcast<vec2u>(high));
}
