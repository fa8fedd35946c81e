// The scale and zero point of each run of LENGTH floats, which PARTS workgroups share.

// How far the values reach below and above zero, over the whole workgroup.
fn across(reach: vec2f, thread: u32) -> vec2f {
    let below = across_lanes(reach.x, thread, true);
    return vec2f(below, across_lanes(reach.y, thread, true));
}

fn reach_of(index: u32, part: u32, thread: u32) -> vec2f {
    var reach = vec2f();
    for (var i = part * THREADS + thread; i < LENGTH; i += PARTS * THREADS) {
        let value = x(index * LENGTH + i);
        reach = max(reach, vec2f(-value, value));
    }
    return abs(across(reach, thread));
}

fn store_scales(index: u32, reach: vec2f, thread: u32) {
    if thread == 0u {
        let exact = select(divide(reach.x + reach.y, 255.0), divide(max(reach.x, reach.y), 127.0), SYMMETRIC);
        let scale = select(exact, 1.0, exact < LEAST_SCALE);
        let zero_point = select(min(round(divide(reach.x, scale)), 255.0), 128.0, SYMMETRIC);
        set_y4(2u * index, vec4f(scale, zero_point, 0.0, 0.0), 2u);
    }
}
