// A row is the mean of one NHWC image's AREA pixels, taken on the way in.

fn left(row: u32, quad: u32) -> array<Quad, 1> {
    var total = vec4f();
    for (var pixel = 0u; pixel < AREA; pixel++) { // unroll
        total += x4((row * AREA + pixel) * DEPTH + 4u * quad);
    }
    return array<Quad, 1>(total / f32(AREA));
}
