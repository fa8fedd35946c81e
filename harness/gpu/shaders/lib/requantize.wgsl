// The integer arithmetic of `icbench_graph::quant`, bit for bit.

const DOUBLE = 0u;
const SINGLE = 1u;
const FLOAT = 2u;

struct Multiplier {
    mantissa: i32,
    shift: i32,
    real: f32,
}

fn rescale(sum: i32, by: Multiplier) -> i32 {
    if ROUNDING == FLOAT {
        return i32(round(clamp(f32(sum) * by.real, -1e9, 1e9)));
    }
    if ROUNDING == SINGLE {
        let bits = u32(31 - by.shift);
        let half = long_shift_left(Long(1u, 0u), bits - 1u);
        let scaled = long_shift_right(long_add(long_multiply(long(sum), long(by.mantissa)), half), bits);
        let low = bitcast<i32>(scaled.x);
        return select(select(0x7fffffff, -0x7fffffff, is_negative(scaled)), low, all(long(low) == scaled));
    }
    let high = high_product(sum << u32(max(by.shift, 0)), by.mantissa);
    let bits = u32(max(-by.shift, 0));
    let mask = (1u << bits) - 1u;
    return (high >> bits) + i32((bitcast<u32>(high) & mask) > mask / 2u + u32(high < 0));
}

// Adds the output's zero point, and clamps.
fn to_stored(scaled: i32) -> i32 {
    return clamp(scaled, OUTPUT_MIN - OUTPUT_ZERO, OUTPUT_MAX - OUTPUT_ZERO) + OUTPUT_ZERO;
}
