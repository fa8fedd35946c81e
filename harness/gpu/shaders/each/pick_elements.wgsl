fn element(index: u32) -> Num {
    let source = source_of(index);
    return select(x(u32(max(source, 0))), fill(index % WORDS), source < 0);
}
