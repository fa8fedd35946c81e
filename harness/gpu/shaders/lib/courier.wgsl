// Lets some threads upload the input's vectors from `cargo.x` up to `cargo.y`, while the other workgroups compute.
// The bus is slow to answer, so each keeps four loads in flight.

fn deliver(courier: u32, couriers: u32, cargo: vec2u) {
    for (var i = cargo.x + courier; i < cargo.y; i += 4u * couriers) {
        let at = 4u * min(i + vec4u(0u, 1u, 2u, 3u) * couriers, vec4u(cargo.y - 1u));
        let loaded = array(host4(at.x), host4(at.y), host4(at.z), host4(at.w));
        for (var lane = 0u; lane < 4u; lane++) { // unroll
            if i + lane * couriers < cargo.y {
                set_device4(at[lane], loaded[lane], 4u);
            }
        }
    }
}
