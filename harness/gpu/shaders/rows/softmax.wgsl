// Softmax. `exponent`, `term` and `score` come from the number type's file.

fn reduce(share: Share) {
    var top = exponent(x(along(share, 0u)));
    for (var i = share.lane; i < LENGTH; i += LANES) {
        top = max(top, exponent(x(along(share, i))));
    }
    top = across_lanes(top, share.thread, true);
    var total = Num();
    for (var i = share.lane; i < LENGTH; i += LANES) {
        total += term(top - exponent(x(along(share, i))));
    }
    total = across_lanes(total, share.thread, false);
    for (var i = share.lane; i < LENGTH && share.stores; i += LANES) {
        set_y4(along(share, i), Quad(score(top - exponent(x(along(share, i))), total)), 1u);
    }
}
