// Division that rounds as a processor's does, since a GPU's own is inexact. The divisor is positive and normal.

fn divide(dividend: f32, divisor: f32) -> f32 {
    let top = bitcast<u32>(dividend);
    let bottom = bitcast<u32>(divisor);
    let by = (bottom & 0x7fffffu) | 0x800000u;
    var rest = (top & 0x7fffffu) | 0x800000u;
    let top_exponent = i32(extractBits(top, 23u, 8u));
    let exponent = top_exponent - i32(bottom >> 23u) + 127 - i32(rest < by);
    if min(top_exponent, exponent) <= 0 || max(top_exponent, exponent) >= 255 {
        return dividend / divisor;
    }
    rest = (rest << u32(rest < by)) - by;
    var quotient = 1u;
    for (var digit = 0u; digit < 3u; digit++) {
        quotient = (quotient << 8u) | ((rest << 8u) / by);
        rest = (rest << 8u) % by;
    }
    // A quotient is never halfway between two floats.
    return bitcast<f32>((top & 0x80000000u) | ((u32(exponent - 1) << 23u) + (quotient + 1u) / 2u));
}
