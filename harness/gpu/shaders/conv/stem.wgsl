// A direct NHWC convolution of very few channels, whose windows are too narrow to be fetched as quads.
// A workgroup converts the patch under TILE_H x TILE_W output pixels once, into workgroup memory. A thread then sums
// RUN neighbouring pixels and SHARE quads of filters.

const TILES_ACROSS = (OUT_W + TILE_W - 1u) / TILE_W;
const TILES_DOWN = (OUT_H + TILE_H - 1u) / TILE_H;
const LINE = PATCH_W * IN_C;
const FILTER_LANES = OUT_C / (4u * SHARE);
const RUNS_ACROSS = TILE_W / RUN;

var<workgroup> cached: array<Num, PATCH_H * LINE>;

fn load_patch(corner: Pixel, thread: u32) {
    for (var round = 0u; round < LOAD_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        let y = input_y(corner.y, item / LINE);
        let across = input_x(corner.x, 0u) * IN_C + item % LINE;
        let real = y < IN_H && across < IN_W * IN_C;
        let value = cell(select(0u, (corner.image * IN_H + y) * IN_W * IN_C + across, real), item % IN_C);
        if item < PATCH_H * LINE {
            cached[item] = select(Num(), value, real);
        }
    }
}

fn convolve(corner: Pixel, item: u32) {
    let first_channel = item % FILTER_LANES * 4u;
    let column = item / FILTER_LANES % RUNS_ACROSS * RUN;
    let row = item / (FILTER_LANES * RUNS_ACROSS);
    var sums = array<Quad, RUN * SHARE>();
    for (var tap_y = 0u; tap_y < WINDOW_H; tap_y++) {
        let start = (row * STRIDE_H + tap_y) * LINE + column * STRIDE_W * IN_C;
        for (var k = 0u; k < WINDOW_LINE; k++) { // unroll
            for (var part = 0u; part < SHARE; part++) { // unroll
                let weight = weights4((tap_y * WINDOW_LINE + k) * PITCH + first_channel + 4u * FILTER_LANES * part);
                for (var i = 0u; i < RUN; i++) { // unroll
                    sums[i * SHARE + part] += weight * cached[start + i * STRIDE_W * IN_C + k];
                }
            }
        }
    }
    for (var i = 0u; i < RUN; i++) { // unroll
        let y = corner.y + row;
        let x = corner.x + column + i;
        if (OUT_H % TILE_H == 0u || y < OUT_H) && (OUT_W % TILE_W == 0u || x < OUT_W) {
            for (var part = 0u; part < SHARE; part++) { // unroll
                let channel = first_channel + 4u * FILTER_LANES * part;
                finish(sums[i * SHARE + part], channel, ((corner.image * OUT_H + y) * OUT_W + x) * OUT_C + channel, 4u);
            }
        }
    }
}

fn run(group: u32, thread: u32) {
    let corner = Pixel(
        group / (TILES_ACROSS * TILES_DOWN),
        group / TILES_ACROSS % TILES_DOWN * TILE_H,
        group % TILES_ACROSS * TILE_W,
    );
    load_patch(corner, thread);
    workgroupBarrier();
    for (var item = thread; item < TILE_H * RUNS_ACROSS * FILTER_LANES; item += THREADS) {
        convolve(corner, item);
    }
}
