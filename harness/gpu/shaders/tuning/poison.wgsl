// Sets every bit, which is NaN in both float formats, so that a candidate cannot pass by leaving its output alone.

fn run(group: u32, thread: u32) {
    for (var i = group * THREADS + thread; i < arrayLength(&y_data); i += GROUPS * THREADS) {
        set_y4(4u * i, vec4i(-1), 4u);
    }
}
