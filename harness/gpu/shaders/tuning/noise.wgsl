// Fills a buffer for the tuner: with floats from -1 to 1, or with any bytes. `sizes` holds its length.

fn noise(index: vec4u) -> Quad {
    var hash = (index ^ (index >> vec4u(16u))) * 0x7feb352du;
    hash = (hash ^ (hash >> vec4u(15u))) * 0x846ca68bu;
    return Quad(vec4i(hash >> vec4u(16u)) - 32768) / DIVISOR;
}

fn run(group: u32, thread: u32) {
    for (var i = (group * THREADS + thread) * 4u; i < u32(sizes(0u)); i += GROUPS * THREADS * 4u) {
        set_y4(i, noise(i + vec4u(0u, 1u, 2u, 3u)), 4u);
    }
}
