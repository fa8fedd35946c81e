// The first largest of LENGTH elements that lie INNER apart, or with LAST_ON_TIE the last.

fn result(index: u32) -> Long {
    let start = index / INNER * LENGTH * INNER + index % INNER;
    var best = 0u;
    var top = x_long(start);
    for (var i = 1u; i < LENGTH; i++) {
        let value = x_long(start + i * INNER);
        if long_less(top, value) || (LAST_ON_TIE && all(top == value)) {
            best = i;
            top = value;
        }
    }
    return Long(best, 0u);
}
