// Stores `result(index)`, a `Long`, as Y_WORDS words. A narrower type takes its low bits.

fn element(index: u32) -> i32 {
    let value = result(index / Y_WORDS);
    return bitcast<i32>(select(value.x, value.y, index % Y_WORDS == 1u));
}
