// Any right operand, a quad of columns at a time.

fn fetch_strip(slot: u32, step: u32, column: u32, thread: u32) {
    let own = column + 2u * WIDTH * line_of(thread);
    var rows: array<mat4x4f, 2>;
    for (var k = 0u; k < 8u; k++) { // unroll
        let values = block_right(32u * step + 8u * part_of(thread) + k, own / 4u);
        rows[k / 4u][k % 4u] = select(values, values.zwxy, own % 4u == 2u);
    }
    let low = transpose(rows[0]);
    let high = transpose(rows[1]);
    for (var i = 0u; i < STRIP_OCTETS; i++) { // unroll
        next_right[slot + i] = octet_of(low[i], high[i]);
    }
}
