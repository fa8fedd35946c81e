// The rows are windows of an NHWC input of bytes, in words of four channels. SIGN_FLIPS makes the bytes signed.

const PIXEL_WORDS = IN_C / 4u;

// Four words from step `k` of the depth on, of which those past the pixel's end mean nothing.
fn words(row: u32, k: u32) -> Quad {
    if POINTWISE {
        return x4(row * PIXEL_WORDS + k) ^ Quad(SIGN_FLIPS);
    }
    let pixel = output_pixel(row);
    let y = input_y(pixel.y, k / PIXEL_WORDS / WINDOW_W);
    let x = input_x(pixel.x, k / PIXEL_WORDS % WINDOW_W);
    let source = (pixel.image * IN_H + min(y, IN_H - 1u)) * IN_W + min(x, IN_W - 1u);
    return select(Quad(INPUT_ZEROS), x4(source * PIXEL_WORDS + k % PIXEL_WORDS) ^ Quad(SIGN_FLIPS), y < IN_H && x < IN_W);
}

fn left(row: u32, quad: u32) -> array<Quad, 1> {
    let steps = 4u * quad + vec4u(0u, 1u, 2u, 3u);
    if PIXEL_WORDS % 4u == 0u {
        return array<Quad, 1>(words(row, steps.x));
    }
    let k = min(steps, vec4u(DEPTH - 1u));
    return array<Quad, 1>(select(Quad(), Quad(words(row, k.x).x, words(row, k.y).x, words(row, k.z).x, words(row, k.w).x), k == steps));
}
