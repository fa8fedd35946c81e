// Signed 64-bit integers as two words, the low one first.

alias Long = vec2u;

fn long(x: i32) -> Long {
    return bitcast<Long>(vec2i(x, x >> 31u));
}

fn is_negative(x: Long) -> bool {
    return x.y >= 0x80000000u;
}

fn long_add(a: Long, b: Long) -> Long {
    let low = a.x + b.x;
    return Long(low, a.y + b.y + u32(low < a.x));
}

fn long_negate(x: Long) -> Long {
    return long_add(~x, Long(1u, 0u));
}

fn long_abs(x: Long) -> Long {
    return select(x, long_negate(x), is_negative(x));
}

fn unsigned_less(a: Long, b: Long) -> bool {
    return a.y < b.y || (a.y == b.y && a.x < b.x);
}

fn long_less(a: Long, b: Long) -> bool {
    return unsigned_less(a ^ Long(0u, 0x80000000u), b ^ Long(0u, 0x80000000u));
}

// The low 64 bits of the product.
fn long_multiply(a: Long, b: Long) -> Long {
    let halves = vec4u(a.x & 0xffffu, a.x >> 16u, b.x & 0xffffu, b.x >> 16u);
    let first = halves.y * halves.z + ((halves.x * halves.z) >> 16u);
    let second = halves.x * halves.w + (first & 0xffffu);
    let high = halves.y * halves.w + (first >> 16u) + (second >> 16u);
    return Long(a.x * b.x, high + a.x * b.y + a.y * b.x);
}

// Both shifts take 0 to 63 bits.
fn long_shift_left(x: Long, bits: u32) -> Long {
    let n = bits % 32u;
    let moved = Long(x.x << n, (x.y << n) | ((x.x >> 1u) >> (31u - n)));
    return select(moved, Long(0u, moved.x), bits >= 32u);
}

fn long_shift_right(x: Long, bits: u32) -> Long {
    let n = bits % 32u;
    let high = bitcast<i32>(x.y) >> n;
    return select(Long((x.x >> n) | ((x.y << 1u) << (31u - n)), bitcast<u32>(high)), long(high), bits >= 32u);
}

// Rounds towards zero, and gives zero for a zero divisor.
fn long_divide(a: Long, b: Long) -> Long {
    let divisor = long_abs(b);
    var quotient = long_abs(a);
    var rest = Long(0u);
    for (var bit = 0u; bit < 64u; bit++) {
        rest = long_shift_left(rest, 1u) | Long(quotient.y >> 31u, 0u);
        quotient = long_shift_left(quotient, 1u);
        if !unsigned_less(rest, divisor) {
            rest = long_add(rest, long_negate(divisor));
            quotient.x |= 1u;
        }
    }
    let signed = select(quotient, long_negate(quotient), is_negative(a) != is_negative(b));
    return select(signed, Long(0u), all(b == Long(0u)));
}

// Rounds once: the bits that do not fit one word are kept as a sticky last bit.
fn long_to_float(x: Long) -> f32 {
    let size = long_abs(x);
    let spare = countLeadingZeros(size.y);
    let top = long_shift_left(size, spare);
    let magnitude = ldexp(f32(top.y | u32(top.x != 0u)), 32 - i32(spare));
    return select(magnitude, -magnitude, is_negative(x));
}

// Truncates and saturates, and gives zero for NaN.
fn float_to_long(x: f32) -> Long {
    let bits = bitcast<u32>(x);
    let negative = bits >= 0x80000000u;
    let exponent = extractBits(bits, 23u, 8u);
    if exponent < 127u || (bits & 0x7fffffffu) > 0x7f800000u {
        return Long(0u);
    }
    if exponent >= 127u + 63u {
        return select(Long(0xffffffffu, 0x7fffffffu), Long(0u, 0x80000000u), negative);
    }
    let mantissa = Long((bits & 0x7fffffu) | 0x800000u, 0u);
    let size = long_shift_left(long_shift_right(mantissa, 150u - min(exponent, 150u)), max(exponent, 150u) - 150u);
    return select(size, long_negate(size), negative);
}
