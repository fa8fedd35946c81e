// Lets a kernel's first COURIERS workgroups upload CARGO vectors of the input, from CARGO_START on, while the others
// compute. The bus is slow to answer, so each thread keeps four loads in flight.

fn deliver(group: u32, thread: u32) {
    const STRIDE = COURIERS * THREADS;
    for (var i = group * THREADS + thread; i < CARGO; i += 4u * STRIDE) {
        let at = 4u * (CARGO_START + min(i + vec4u(0u, 1u, 2u, 3u) * STRIDE, vec4u(CARGO - 1u)));
        let loaded = array(host4(at.x), host4(at.y), host4(at.z), host4(at.w));
        for (var lane = 0u; lane < 4u; lane++) { // unroll
            if i + lane * STRIDE < CARGO {
                set_device4(at[lane], loaded[lane], 4u);
            }
        }
    }
}
