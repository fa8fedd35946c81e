fn combine(p: vec4f, q: vec4f) -> vec4f {
    switch KIND {
        case ADD: { return activate(p + q); }
        case SUB: { return activate(p - q); }
        case MUL: { return activate(p * q); }
        case DIV: { return activate(p / q); }
        case MIN: { return activate(min(p, q)); }
        case MAX: { return activate(max(p, q)); }
        default: { return activate(select(p * q, p, p > vec4f())); }
    }
}
