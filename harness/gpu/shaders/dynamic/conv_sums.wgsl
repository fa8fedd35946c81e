// The integer sums of a convolution, a thread to four. The weights have their zero points taken off.

fn element(index: u32) -> i32 {
    let channel = index / Y_STRIDES[3] % OUT_C;
    let first = index / Y_STRIDES[0] * X_STRIDES[0] + channel / GROUP_FILTERS * DEPTH * X_STRIDES[3];
    var sum = 0;
    for (var tap = 0u; tap < TAPS; tap++) {
        let row = input_y(index / Y_STRIDES[1] % OUT_H, tap / WINDOW_W);
        let column = input_x(index / Y_STRIDES[2] % OUT_W, tap % WINDOW_W);
        for (var i = 0u; i < DEPTH && row < IN_H && column < IN_W; i++) {
            let at = first + row * X_STRIDES[1] + column * X_STRIDES[2] + i * X_STRIDES[3];
            sum += (x(at) - x_zero(at)) * weights((channel * TAPS + tap) * DEPTH + i);
        }
    }
    return sum;
}
