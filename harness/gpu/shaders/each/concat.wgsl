// Copies one input of a concatenation: rows of LENGTH elements go to START in rows of PITCH.

const ROW_QUADS = (LENGTH + 3u) / 4u;

fn run(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    if item < ITEMS {
        let row = item / ROW_QUADS;
        let offset = item % ROW_QUADS * 4u;
        set_y4(row * PITCH + START + offset, x4(row * LENGTH + offset), LENGTH - offset);
    }
}
