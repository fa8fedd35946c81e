// Saturates to the output's range, from LOWEST to HIGHEST.

fn result(index: u32) -> Long {
    let value = float_to_long(x(index));
    return select(select(value, LOWEST, long_less(value, LOWEST)), HIGHEST, long_less(HIGHEST, value));
}
