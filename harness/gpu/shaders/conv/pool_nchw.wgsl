// NCHW pooling: the four outputs are neighbours in a row of one plane.

const RUN_LENGTH = OUT_W;
const RUN_QUADS = (OUT_W + 3u) / 4u;

fn pool_cells(item: u32, tap_y: u32, tap_x: u32) -> Cells {
    let row = item / RUN_QUADS;
    let y = input_y(row % OUT_H, tap_y);
    let columns = input_x(item % RUN_QUADS * 4u, tap_x) + vec4u(0u, 1u, 2u, 3u) * STRIDE_W;
    let at = (row / OUT_H * IN_H + min(y, IN_H - 1u)) * IN_W + min(columns, vec4u(IN_W - 1u));
    return Cells(Quad(x(at.x), x(at.y), x(at.z), x(at.w)), (columns < vec4u(IN_W)) & vec4(y < IN_H));
}
