// NHWC depthwise sums of TILE_H x TILE_W pixels and four channels. Each input is loaded once for the whole tile.
// It reads TURNS times LINES rows, and SPAN columns. A tile of more than one pixel has no dilation.

// What the four filters from `channel` on read of a pixel. Each of its channels has CHANNEL_FILTERS of them.
fn filter_inputs(pixel_start: u32, channel: u32) -> Quad {
    if CHANNEL_FILTERS == 1u {
        return cells(pixel_start + channel);
    }
    let at = pixel_start + min((channel + vec4u(0u, 1u, 2u, 3u)) / CHANNEL_FILTERS, vec4u(IN_C - 1u));
    // The compiler does not see which lanes read the same channel.
    let first = cell(at.x, 0u);
    let third = select(cell(at.z, 0u), first, CHANNEL_FILTERS % 4u == 0u);
    let in_pairs = CHANNEL_FILTERS % 2u == 0u;
    return Quad(first, select(cell(at.y, 0u), first, in_pairs), third, select(cell(at.w, 0u), third, in_pairs));
}

fn depthwise_tile(corner: Pixel, channel: u32) -> array<Quad, TILE_H * TILE_W> {
    var sums = array<Quad, TILE_H * TILE_W>();
    for (var turn = 0u; turn < TURNS; turn++) {
        for (var part = 0u; part < LINES; part++) { // unroll
            let line = turn * LINES + part;
            let y = input_y(corner.y, line);
            let above_or_below = may_leave_y(line, TILE_H) && y >= IN_H;
            let start = (corner.image * IN_H + select(y, 0u, above_or_below)) * IN_W * IN_C;
            var inputs: array<Quad, SPAN>;
            for (var column = 0u; column < SPAN; column++) { // unroll
                // Loading always and choosing afterwards keeps all loads in flight at once.
                let x = input_x(corner.x, column);
                let beside = may_leave_x(column, TILE_W) && x >= IN_W;
                let loaded = filter_inputs(start + select(x, 0u, beside) * IN_C, channel);
                inputs[column] = select(loaded, Quad(), above_or_below || beside);
            }
            for (var row = 0u; row < TILE_H; row++) { // unroll
                if line >= row * STRIDE_H && line < row * STRIDE_H + WINDOW_H {
                    for (var tap = 0u; tap < WINDOW_W; tap++) { // unroll
                        // Loading a weight where it is used keeps a large filter out of the registers.
                        let weight = taps4(((line - min(line, row * STRIDE_H)) % WINDOW_H * WINDOW_W + tap) * TAP_PITCH + channel);
                        for (var column = 0u; column < TILE_W; column++) { // unroll
                            sums[row * TILE_W + column] += inputs[column * STRIDE_W + tap] * weight;
                        }
                    }
                }
            }
        }
    }
    return sums;
}
