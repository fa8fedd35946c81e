// Layer and group norm. A row is LENGTH pieces of WIDTH elements, one or four. They lie in runs of RUN elements, and the
// runs of INNER rows take turns. A channel lasts for CHANNEL_STRIDE elements.

fn piece_start(share: Share, i: u32) -> u32 {
    let element = i * WIDTH;
    return ((share.row / INNER * (LENGTH * WIDTH / RUN) + element / RUN) * INNER + share.row % INNER) * RUN + element % RUN;
}

// A piece of one element holds it four times, which changes neither the mean nor the variance.
fn piece(start: u32) -> vec4f {
    if WIDTH == 4u {
        return x4(start);
    }
    return vec4f(x(start));
}

fn mean_across(sums: vec4f, share: Share) -> f32 {
    return across_lanes(dot(sums, vec4f(0.25)), share.thread, false) / f32(LENGTH);
}

fn reduce(share: Share) {
    var sums = vec4f();
    for (var i = share.lane; i < LENGTH; i += LANES) {
        sums += piece(piece_start(share, i));
    }
    let mean = mean_across(sums, share);
    var squares = vec4f();
    for (var i = share.lane; i < LENGTH; i += LANES) {
        let centred = piece(piece_start(share, i)) - mean;
        squares += centred * centred;
    }
    let factor = inverseSqrt(mean_across(squares, share) + EPSILON);
    for (var i = share.lane; i < LENGTH && share.stores; i += LANES) {
        let start = piece_start(share, i);
        let channel = start / CHANNEL_STRIDE % CHANNELS;
        var scales = vec4f(scale(channel));
        var shifts = vec4f(shift(channel));
        if CHANNEL_STRIDE < WIDTH {
            scales = scale4(channel);
            shifts = shift4(channel);
        }
        set_y4(start, (piece(start) - mean) * factor * scales + shifts, WIDTH);
    }
}
