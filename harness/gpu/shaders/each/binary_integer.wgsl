// Plain integers of any width, computed in 64 bits.

fn result(index: u32) -> Long {
    let at = offsets(index);
    let p = a_long(at.x);
    let q = b_long(at.y);
    switch KIND {
        case ADD: { return long_add(p, q); }
        case SUB: { return long_add(p, long_negate(q)); }
        case MUL: { return long_multiply(p, q); }
        case DIV: { return long_divide(p, q); }
        case MIN: { return select(q, p, long_less(p, q)); }
        case MAX: { return select(p, q, long_less(p, q)); }
        default: { return select(long_multiply(p, q), p, long_less(Long(), p)); }
    }
}
