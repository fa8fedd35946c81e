// The rows are windows of any NHWC input, gathered cell by cell.

const GROUP_CHANNELS = IN_C / MATRICES;

fn gather(pixel: Pixel, k: u32) -> Num {
    let tap = k / GROUP_CHANNELS;
    let y = input_y(pixel.y, tap / WINDOW_W);
    let x = input_x(pixel.x, tap % WINDOW_W);
    let channel = matrix * GROUP_CHANNELS + k % GROUP_CHANNELS;
    let real = k < DEPTH && y < IN_H && x < IN_W;
    let index = ((pixel.image * IN_H + y) * IN_W + x) * IN_C + channel;
    return select(Num(), cell(select(0u, index, real), channel), real);
}

fn left(row: u32, quad: u32) -> array<Quad, 1> {
    let pixel = output_pixel(row);
    let k = 4u * quad;
    return array<Quad, 1>(Quad(gather(pixel, k), gather(pixel, k + 1u), gather(pixel, k + 2u), gather(pixel, k + 3u)));
}
