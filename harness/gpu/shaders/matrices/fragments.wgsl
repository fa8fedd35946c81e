// The 32 threads of a subgroup multiply 16 x 16 matrices together: f16 operands, f32 sums. Each holds a fragment of
// every matrix in its registers. A thread of line `l` (0 to 7) and part `p` (0 to 3) has these:
//
//   left_of(words)    pairs from column 2p of rows l and l + 8, and then from column 2p + 8 of those rows
//   right_of(words)   pairs from rows 2p and 2p + 8 of column l, and then of column l + 8
//   sums_of(values)   pairs from column 2p of rows l and l + 8, and then from column 2p + 8 of those rows
//
// The order of a sum's terms is free, and so is that of the columns. So a thread takes an octet of the depth, eight
// halves in sixteen bytes, for two products in a row: one step. And it ends up with neighbouring columns of the output:
// a piece, which is WIDTH quads of one row from a strip of WIDTH matrices.

fn line_of(thread: u32) -> u32 {
    return thread % 32u / 4u;
}

fn part_of(thread: u32) -> u32 {
    return thread % 4u;
}

fn octet_of(low: vec4f, high: vec4f) -> vec4u {
    return vec4u(bitcast<vec2u>(vec4<f16>(low)), bitcast<vec2u>(vec4<f16>(high)));
}

// The first or the second half of a step, from the octets of rows l and l + 8.
fn left_half(top: vec4u, bottom: vec4u, half: u32) -> Left {
    return left_of(select(vec4u(top.xy, bottom.xy), vec4u(top.zw, bottom.zw), half == 1u).xzyw);
}

// As `left_half`, from the octets of columns l and l + 8.
fn right_half(first: vec4u, second: vec4u, half: u32) -> Right {
    return right_of(select(vec4u(first.xy, second.xy), vec4u(first.zw, second.zw), half == 1u));
}

// Turns a row's quads of each matrix of a strip into its piece, and back.
fn regrouped(quads: mat2x4f) -> mat2x4f {
    if WIDTH == 1u {
        return quads;
    }
    return mat2x4f(vec4f(quads[0].xy, quads[1].xy), vec4f(quads[0].zw, quads[1].zw));
}

// The piece of row l + 8 * `half`, from the first and the last matrix of a strip. A thread of line l must have given
// the right operands the 2 * WIDTH columns from 2 * WIDTH * l on.
fn piece_of(first: mat2x4f, last: mat2x4f, half: u32) -> mat2x4f {
    let top = mat2x4f(vec4f(first[0].xy, first[1].xy).xzyw, vec4f(last[0].xy, last[1].xy).xzyw);
    let bottom = mat2x4f(vec4f(first[0].zw, first[1].zw).xzyw, vec4f(last[0].zw, last[1].zw).xzyw);
    return regrouped(mat2x4f(select(top[0], bottom[0], half == 1u), select(top[1], bottom[1], half == 1u)));
}
