// The rows are windows of pixels of three bytes, which the prologue normalises. An octet is two neighbours in a line of
// the window, each with a fourth channel whose weights are zero.

const LINE_OCTETS = (WINDOW_W + 1u) / 2u;
// In the last word of what is fetched: which of the two pixels are not padding. The bits below say where they start.
const FIRST_IS_REAL = 32u;
const SECOND_IS_REAL = 64u;

// The three words around the two pixels.
fn fetch_octet(row: u32, octet: u32, in_depth: bool) -> vec4u {
    let pixel = output_pixel(row);
    let y = input_y(pixel.y, octet / LINE_OCTETS);
    let x = input_x(pixel.x, octet % LINE_OCTETS * 2u);
    let real = vec2(in_depth & (y < IN_H)) & (vec2u(x, x + 1u) < vec2u(IN_W));
    // A word further on, since the first pixel may lie before the buffer.
    let start = ((pixel.image * IN_H + y) * IN_W + x) * 3u + 4u;
    let at = min(start / 4u + vec3u(0u, 1u, 2u) - 1u, vec3u(LAST_WORD));
    let flags = select(0u, FIRST_IS_REAL, real.x) | select(0u, SECOND_IS_REAL, real.y);
    return vec4u(x_data[at.x], x_data[at.y], x_data[at.z], flags | (start % 4u * 8u));
}

fn fetch_prologue(slot: u32, row: u32, octet: u32) {}

fn normalised(bytes: u32, real: bool) -> vec2u {
    let values = vec3f(unpack4xU8(bytes).xyz) * PIXEL_SCALE.xyz + PIXEL_SHIFT.xyz;
    return select(vec2u(), vec2u(pack2x16float(values.xy), pack2x16float(vec2f(values.z, 0.0))), real);
}

fn prologue(slot: u32, fetched: vec4u) -> vec4u {
    let bits = vec2u(fetched.w % 32u);
    let words = (fetched.xy >> bits) | ((fetched.yz << vec2u(1u)) << (31u - bits));
    let first = normalised(words.x, (fetched.w & FIRST_IS_REAL) != 0u);
    return vec4u(first, normalised((words.x >> 24u) | (words.y << 8u), (fetched.w & SECOND_IS_REAL) != 0u));
}
