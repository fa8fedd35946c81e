// Where a sliding window reads. A position in the padding wraps around or runs over, so one comparison finds both.

struct Pixel {
    image: u32,
    y: u32,
    x: u32,
}

fn output_pixel(index: u32) -> Pixel {
    return Pixel(index / (OUT_H * OUT_W), index / OUT_W % OUT_H, index % OUT_W);
}

fn input_y(y: u32, tap: u32) -> u32 {
    return y * STRIDE_H + tap * DILATION_H - PAD_H;
}

fn input_x(x: u32, tap: u32) -> u32 {
    return x * STRIDE_W + tap * DILATION_W - PAD_W;
}

// Whether some tile of `tile` outputs finds padding at this tap. Once loops are unrolled the compiler knows, and
// drops the comparisons for the other taps.
fn may_leave_y(tap: u32, tile: u32) -> bool {
    return tap * DILATION_H < PAD_H || input_y((OUT_H - 1u) / tile * tile, tap) >= IN_H;
}

fn may_leave_x(tap: u32, tile: u32) -> bool {
    return tap * DILATION_W < PAD_W || input_x((OUT_W - 1u) / tile * tile, tap) >= IN_W;
}
