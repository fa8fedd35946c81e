// Each quad of the output is one of the input, or all padding.

fn quad(index: u32) -> Quad {
    let source = source_of(index);
    return select(x4(u32(max(source, 0))), Quad(fill(0u)), source < 0);
}
