// NHWC pooling: the four outputs are channels of one pixel.

const RUN_LENGTH = OUT_C;
const RUN_QUADS = (OUT_C + 3u) / 4u;

fn pool_cells(item: u32, tap_y: u32, tap_x: u32) -> Cells {
    let pixel = output_pixel(item / RUN_QUADS);
    let y = input_y(pixel.y, tap_y);
    let x = input_x(pixel.x, tap_x);
    let source = (pixel.image * IN_H + min(y, IN_H - 1u)) * IN_W + min(x, IN_W - 1u);
    return Cells(x4(source * IN_C + item % RUN_QUADS * 4u), vec4(y < IN_H && x < IN_W));
}
