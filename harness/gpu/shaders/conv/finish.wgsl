// From four float sums to the output at `index`. They belong to four channels, or in NCHW to one.

fn finish(sums: vec4f, channel: u32, index: u32, count: u32) {
    var biases = vec4f(bias(channel));
    if CHANNELS_LAST {
        biases = bias4(channel);
    }
    set_y4(index, activate(add_residual(sums + biases, index)), count);
}
