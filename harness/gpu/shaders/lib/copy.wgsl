// Moves COUNT words between host and device memory. Offsets that a binding cannot express come as constants.

fn run(group: u32, thread: u32) {
    for (var i = (group * THREADS + thread) * 4u; i < COUNT; i += GROUPS * THREADS * 4u) {
        set_y4(Y_START + i, x4(X_START + i), 4u);
    }
}
