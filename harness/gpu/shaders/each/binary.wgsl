// Two broadcast operands. With WHOLE_QUADS, the four elements lie side by side in an operand, or are all the same one.

fn quad(index: u32) -> Quad {
    let first = offsets(index);
    if WHOLE_QUADS {
        var lefts = Quad(a(first.x));
        var rights = Quad(b(first.y));
        if A_STRIDES[RANK - 1u] == 1u {
            lefts = a4(first.x);
        }
        if B_STRIDES[RANK - 1u] == 1u {
            rights = b4(first.y);
        }
        return combine(lefts, rights);
    }
    let second = offsets(index + 1u);
    let third = offsets(index + 2u);
    let fourth = offsets(index + 3u);
    return combine(
        Quad(a(first.x), a(second.x), a(third.x), a(fourth.x)),
        Quad(b(first.y), b(second.y), b(third.y), b(fourth.y)),
    );
}
