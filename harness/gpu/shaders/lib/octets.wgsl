// Workgroup memory for the f16 operands of cooperative matrices, which is filled in octets: eight halves in sixteen
// bytes. Places and pitches count octets.

alias Left = coop_mat16x16<f16, A>;
alias Right = coop_mat16x16<f16, B>;
alias Sums = coop_mat16x16<f32, C>;

// naga loads a matrix only from an array of its own scalar.
var<workgroup> tiles: array<vec4<f16>, 2u * SHARED_OCTETS>;

fn set_octet(at: u32, octet: vec4u) {
    tiles[2u * at] = bitcast<vec4<f16>>(octet.xy);
    tiles[2u * at + 1u] = bitcast<vec4<f16>>(octet.zw);
}

fn left_by_rows(at: u32, pitch: u32) -> Left {
    return coopLoadT<Left>(&tiles[2u * at], 2u * pitch);
}

fn right_by_rows(at: u32, pitch: u32) -> Right {
    return coopLoadT<Right>(&tiles[2u * at], 2u * pitch);
}

fn right_by_columns(at: u32, pitch: u32) -> Right {
    return coopLoad<Right>(&tiles[2u * at], 2u * pitch);
}
