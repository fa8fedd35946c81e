// Makes a quad from four calls of `element(index)`.

fn quad(index: u32) -> Quad {
    let at = min(index + vec4u(0u, 1u, 2u, 3u), vec4u(COUNT - 1u));
    return Quad(element(at.x), element(at.y), element(at.z), element(at.w));
}
