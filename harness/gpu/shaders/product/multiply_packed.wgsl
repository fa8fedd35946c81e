// As `multiply.wgsl`, where each number is a word of four signed bytes, and a step of the depth is four channels.
// The input's zero point is part of the biases.

fn times(weights: Quad, value: Num) -> Quad {
    let words = bitcast<vec4u>(weights);
    let word = bitcast<u32>(value);
    return Quad(dot4I8Packed(words.x, word), dot4I8Packed(words.y, word), dot4I8Packed(words.z, word), dot4I8Packed(words.w, word));
}

fn row_offset(values: Quad) -> Num {
    if WEIGHT_ZEROS == 0 {
        return 0;
    }
    let parts = times(values, WEIGHT_ZEROS);
    return parts.x + parts.y + parts.z + parts.w;
}
