// From four integer sums to the output at `index`. They belong to four channels, or in NCHW to one.

fn finish(sums: vec4i, channel: u32, index: u32, count: u32) {
    var stored: vec4i;
    for (var lane = 0u; lane < 4u; lane++) { // unroll
        let row = bias4(4u * (channel + select(0u, lane, CHANNELS_LAST)));
        stored[lane] = to_stored(rescale(sums[lane] + row.x, Multiplier(row.y, row.z, bitcast<f32>(row.w))));
    }
    set_y4(index, stored, count);
}
