// NHWC depthwise convolution: a tile and four channels a thread, with neighbouring threads on neighbouring channels.

const QUADS = (OUT_C + 3u) / 4u;
const TILES_ACROSS = (OUT_W + TILE_W - 1u) / TILE_W;
const TILES_DOWN = (OUT_H + TILE_H - 1u) / TILE_H;

fn run(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    if item >= ITEMS {
        return;
    }
    let channel = item % QUADS * 4u;
    let tile = item / QUADS;
    let corner = Pixel(
        tile / (TILES_ACROSS * TILES_DOWN),
        tile / TILES_ACROSS % TILES_DOWN * TILE_H,
        tile % TILES_ACROSS * TILE_W,
    );
    var sums = depthwise_tile(corner, channel);
    for (var row = 0u; row < TILE_H; row++) { // unroll
        for (var column = 0u; column < TILE_W; column++) { // unroll
            let y = corner.y + row;
            let x = corner.x + column;
            if (OUT_H % TILE_H == 0u || y < OUT_H) && (OUT_W % TILE_W == 0u || x < OUT_W) {
                let index = ((corner.image * OUT_H + y) * OUT_W + x) * OUT_C + channel;
                finish(sums[row * TILE_W + column], channel, index, OUT_C - channel);
            }
        }
    }
}
