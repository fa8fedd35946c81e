fn reduce(share: Share) {
    var squares = 0.0;
    for (var i = share.lane; i < LENGTH; i += LANES) {
        let value = x(along(share, i));
        squares += value * value;
    }
    let norm = max(sqrt(across_lanes(squares, share.thread, false)), EPSILON);
    for (var i = share.lane; i < LENGTH && share.stores; i += LANES) {
        set_y4(along(share, i), vec4f(x(along(share, i)) / norm), 1u);
    }
}
