// Division is inexact on a GPU, so this searches a table: for each stored value, the least float that reaches it,
// as an integer of the same order. The first of each 256 entries is the zero point instead, which NaN gives.

fn element(index: u32) -> i32 {
    let table = index / INNER % LENGTH * 256u;
    let bits = bitcast<i32>(x(index));
    let rank = bits ^ ((bits >> 31u) & 0x7fffffff);
    var found = 0u;
    for (var step = 128u; step > 0u; step /= 2u) {
        found += select(0u, step, rank >= thresholds(table + found + step));
    }
    return select(LOWEST + i32(found), thresholds(table), (bits & 0x7fffffff) > 0x7f800000);
}
