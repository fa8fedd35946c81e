// Fills a tensor of COUNT elements from `quad(index)`, four a thread, so that a thread owns a whole word of bytes.

fn run(group: u32, thread: u32) {
    let index = (group * THREADS + thread) * 4u;
    if index < COUNT {
        set_y4(index, quad(index), 4u);
    }
}
