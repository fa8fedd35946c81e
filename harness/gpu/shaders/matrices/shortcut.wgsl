// The rows are the pixels of two f16 inputs of whole octets, one after the other in the depth. Either may have a stride.

const PIXEL_OCTETS = IN_C / 8u;

fn pixel_under(row: u32, size: vec2u, stride: vec2u) -> u32 {
    if all(size == vec2u(OUT_H, OUT_W)) && all(stride == vec2u(1u)) {
        return row;
    }
    let pixel = output_pixel(row);
    return (pixel.image * size.x + pixel.y * stride.x) * size.y + pixel.x * stride.y;
}

fn fetch_octet(row: u32, octet: u32, in_depth: bool) -> vec4u {
    let own = pixel_under(row, vec2u(IN_H, IN_W), vec2u(STRIDE_H, STRIDE_W));
    let other = pixel_under(row, vec2u(SHORTCUT_H, SHORTCUT_W), vec2u(SHORTCUT_STRIDE_H, SHORTCUT_STRIDE_W));
    var fetched = vec4u();
    if (octet < PIXEL_OCTETS) & in_depth {
        fetched = x_data[own * PIXEL_OCTETS + octet];
    }
    if (octet >= PIXEL_OCTETS) & in_depth {
        fetched = shortcut_data[other * (DEPTH_OCTETS - PIXEL_OCTETS) + octet - PIXEL_OCTETS];
    }
    return fetched;
}
