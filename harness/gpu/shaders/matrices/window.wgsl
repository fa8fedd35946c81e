// The rows are windows of an f16 input, whose groups are whole octets. The depth takes TAP_OCTETS of a pixel through
// all taps before the next, so that neighbouring windows find them in the cache.

const PIXEL_OCTETS = IN_C / 8u;

fn fetch_octet(row: u32, octet: u32, in_depth: bool) -> vec4u {
    var real = in_depth;
    var source = row * PIXEL_OCTETS + octet;
    if !POINTWISE {
        // The corner's part does not change from chunk to chunk, and the tap's not from row to row.
        let pixel = output_pixel(row);
        let corner = vec2u(input_y(pixel.y, 0u), input_x(pixel.x, 0u));
        let tap = octet / TAP_OCTETS % TAPS;
        let reach = vec2u(tap / WINDOW_W * DILATION_H, tap % WINDOW_W * DILATION_W);
        let within = octet / (TAP_OCTETS * TAPS) * TAP_OCTETS + octet % TAP_OCTETS;
        real = real & all(corner + reach < vec2u(IN_H, IN_W));
        source = ((pixel.image * IN_H + corner.x) * IN_W + corner.y) * PIXEL_OCTETS
            + ((reach.x * IN_W + reach.y) * PIXEL_OCTETS + within);
    }
    var fetched = vec4u();
    if real {
        fetched = x_data[matrix * (PIXEL_OCTETS / MATRICES) + source];
    }
    return fetched;
}
