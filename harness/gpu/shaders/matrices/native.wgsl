// The fragments of cooperative matrices. SPIR-V can reach a thread's elements of a matrix and WGSL cannot, so the
// translator makes each `opaque_elements` another name for those of the `opaque` before it.
//
// NVIDIA's driver numbers the elements of a left operand and of sums row by row.

alias Left = coop_mat16x16<f16, A>;
alias Right = coop_mat16x16<f16, B>;
alias Sums = coop_mat16x16<f32, C>;

fn left_of(words: vec4u) -> Left {
    var opaque: Left;
    var opaque_elements: array<f16, 8>;
    let low = bitcast<vec4<f16>>(words.xz);
    let high = bitcast<vec4<f16>>(words.yw);
    opaque_elements[0] = low.x;
    opaque_elements[1] = low.y;
    opaque_elements[2] = low.z;
    opaque_elements[3] = low.w;
    opaque_elements[4] = high.x;
    opaque_elements[5] = high.y;
    opaque_elements[6] = high.z;
    opaque_elements[7] = high.w;
    return opaque;
}

fn right_of(words: vec4u) -> Right {
    var opaque: Right;
    var opaque_elements: array<f16, 8>;
    let low = bitcast<vec4<f16>>(words.xy);
    let high = bitcast<vec4<f16>>(words.zw);
    opaque_elements[0] = low.x;
    opaque_elements[1] = low.y;
    opaque_elements[2] = low.z;
    opaque_elements[3] = low.w;
    opaque_elements[4] = high.x;
    opaque_elements[5] = high.y;
    opaque_elements[6] = high.z;
    opaque_elements[7] = high.w;
    return opaque;
}

fn sums_of(values: mat2x4f) -> Sums {
    var opaque: Sums;
    var opaque_elements: array<f32, 8>;
    opaque_elements[0] = values[0].x;
    opaque_elements[1] = values[0].y;
    opaque_elements[2] = values[1].x;
    opaque_elements[3] = values[1].y;
    opaque_elements[4] = values[0].z;
    opaque_elements[5] = values[0].w;
    opaque_elements[6] = values[1].z;
    opaque_elements[7] = values[1].w;
    return opaque;
}

fn values_of(sums: Sums) -> mat2x4f {
    var opaque = sums;
    var opaque_elements: array<f32, 8>;
    let low = vec4f(opaque_elements[0], opaque_elements[1], opaque_elements[4], opaque_elements[5]);
    let high = vec4f(opaque_elements[2], opaque_elements[3], opaque_elements[6], opaque_elements[7]);
    return mat2x4f(low, high);
}

fn multiply_add(lefts: Left, rights: Right, sums: Sums, thread: u32) -> Sums {
    return coopMultiplyAdd(lefts, rights, sums);
}
