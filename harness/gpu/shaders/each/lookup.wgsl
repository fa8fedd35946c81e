fn quad(index: u32) -> vec4i {
    let at = vec4u(x4(index) & vec4i(255));
    return vec4i(table(at.x), table(at.y), table(at.z), table(at.w));
}
