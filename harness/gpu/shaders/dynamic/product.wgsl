// A product of 8-bit matrices, a thread to four sums. The zero points and `finish` come from the kind of scales.

fn element(index: u32) -> Num {
    let start = offsets(index / (ROWS * COLUMNS)) + vec2u(index / COLUMNS % ROWS * DEPTH, index % COLUMNS);
    let zero = vec2i(a_zero(start.x), b_zero(start.y));
    var sum = 0;
    for (var i = 0u; i < DEPTH; i++) {
        sum += (a(start.x + i) - zero.x) * (b(start.y + i * COLUMNS) - zero.y);
    }
    return finish(sum, start);
}
