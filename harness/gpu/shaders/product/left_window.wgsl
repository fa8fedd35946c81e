// The rows are windows of an NHWC input whose groups have a multiple of four channels.

const GROUP_CHANNELS = IN_C / MATRICES;

fn left(row: u32, quad: u32) -> array<Quad, 1> {
    let pixel = output_pixel(row);
    let tap = 4u * quad / GROUP_CHANNELS;
    let y = input_y(pixel.y, tap / WINDOW_W);
    let x = input_x(pixel.x, tap % WINDOW_W);
    let source = (pixel.image * IN_H + min(y, IN_H - 1u)) * IN_W + min(x, IN_W - 1u);
    let values = cells(source * IN_C + matrix * GROUP_CHANNELS + 4u * quad % GROUP_CHANNELS);
    return array<Quad, 1>(select(Quad(), values, y < IN_H && x < IN_W));
}
