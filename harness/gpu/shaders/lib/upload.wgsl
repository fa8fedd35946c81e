// Lets some threads upload the input's vectors from `range.x` up to `range.y`, while the other workgroups compute.
// The bus has a high latency, so each thread keeps four loads in flight.

fn upload(thread: u32, threads: u32, range: vec2u) {
    for (var i = range.x + thread; i < range.y; i += 4u * threads) {
        let at = 4u * min(i + vec4u(0u, 1u, 2u, 3u) * threads, vec4u(range.y - 1u));
        let loaded = array(host4(at.x), host4(at.y), host4(at.z), host4(at.w));
        for (var lane = 0u; lane < 4u; lane++) { // unroll
            if i + lane * threads < range.y {
                set_device4(at[lane], loaded[lane], 4u);
            }
        }
    }
}
