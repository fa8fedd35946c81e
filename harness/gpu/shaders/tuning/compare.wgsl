// Finds the largest difference between two tensors, and the largest element of the first. Positive floats are
// ordered as their bits are, with NaN above all. `sizes` holds their length.

fn run(group: u32, thread: u32) {
    var largest = vec2u();
    for (var i = group * THREADS + thread; i < u32(sizes(0u)); i += GROUPS * THREADS) {
        let pair = vec2f(f32(a(i)) - f32(b(i)), f32(a(i)));
        largest = max(largest, bitcast<vec2u>(pair) & vec2u(0x7fffffffu));
    }
    atomicMax(&found_data[0], largest.x);
    atomicMax(&found_data[1], largest.y);
}
