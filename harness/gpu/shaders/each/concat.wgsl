// A concatenation. The items are the quads of one input after another, and `copy` finds an item's input.

struct Move {
    source: u32,
    destination: u32,
    count: u32,
}

// An input's rows of `length` elements go to `start` in rows of PITCH.
fn quad_of(item: u32, length: u32, start: u32) -> Move {
    let row_quads = (length + 3u) / 4u;
    let row = item / row_quads;
    let offset = item % row_quads * 4u;
    return Move(row * length + offset, row * PITCH + start + offset, length - offset);
}

fn store(quad: Move, values: Quad) {
    set_y4(quad.destination, values, quad.count);
}

fn run(group: u32, thread: u32) {
    copy(group * THREADS + thread);
}
