// The columns are windows of an NCHW input, gathered cell by cell.

fn gather(image: u32, pixel: u32, k: u32) -> Num {
    let tap = k / GROUP_CHANNELS;
    let y = input_y(pixel / OUT_W, tap / WINDOW_W);
    let x = input_x(pixel % OUT_W, tap % WINDOW_W);
    let channel = matrix * GROUP_CHANNELS + k % GROUP_CHANNELS;
    let real = y < IN_H && x < IN_W;
    let index = ((image * IN_C + channel) * IN_H + y) * IN_W + x;
    return select(Num(), cell(select(0u, index, real), channel), real);
}

fn right(k: u32, column: u32) -> Quad {
    let image = column / PLANE_QUADS;
    let pixel = column % PLANE_QUADS * 4u;
    return Quad(gather(image, pixel, k), gather(image, pixel + 1u, k), gather(image, pixel + 2u, k), gather(image, pixel + 3u, k));
}
