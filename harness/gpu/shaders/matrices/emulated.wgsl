// Fragments in plain WGSL, with which tests run the matrix kernels on any adapter.

alias Left = vec4u;
alias Right = vec4u;
alias Sums = mat2x4f;

var<workgroup> fragments: array<array<vec4u, 2>, THREADS>;

fn left_of(words: vec4u) -> Left {
    return words;
}

fn right_of(words: vec4u) -> Right {
    return words;
}

fn sums_of(values: mat2x4f) -> Sums {
    return values;
}

fn values_of(sums: Sums) -> mat2x4f {
    return sums;
}

fn widened(words: vec2u) -> vec4f {
    return vec4f(bitcast<vec4<f16>>(words));
}

fn multiply_add(lefts: Left, rights: Right, sums: Sums, thread: u32) -> Sums {
    workgroupBarrier();
    fragments[thread][0] = lefts;
    fragments[thread][1] = rights;
    workgroupBarrier();
    var result = sums;
    for (var part = 0u; part < 4u; part++) {
        let rows = fragments[thread - part_of(thread) + part][0];
        let even = fragments[thread / 32u * 32u + 8u * part_of(thread) + part][1];
        let odd = fragments[thread / 32u * 32u + 8u * part_of(thread) + 4u + part][1];
        let columns = mat4x4f(widened(even.xy), widened(odd.xy), widened(even.zw), widened(odd.zw));
        let top = widened(rows.xz) * columns;
        let bottom = widened(rows.yw) * columns;
        result += mat2x4f(vec4f(top.xy, bottom.xy), vec4f(top.zw, bottom.zw));
    }
    return result;
}
