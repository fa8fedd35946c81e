fn quad(index: u32) -> vec4f {
    return activate(x4(index));
}
