// A convolution's input as bytes that are normalised on the way in. There are at most four channels.

fn of_channel(values: vec4f, channel: u32) -> f32 {
    let pair = select(values.xy, values.zw, channel >= 2u);
    return select(pair.x, pair.y, channel % 2u == 1u);
}

fn cell(index: u32, channel: u32) -> f32 {
    return f32(x(index)) * of_channel(PIXEL_SCALE, channel) + of_channel(PIXEL_SHIFT, channel);
}
