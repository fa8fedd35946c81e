// Combines one value from each of the LANES threads that share a row. They lie LANE_STRIDE apart.

var<workgroup> partials: array<Num, THREADS>;

// The sum or the largest, for every lane. The whole workgroup must call it.
fn across_lanes(value: Num, thread: u32, largest: bool) -> Num {
    const FAN = min(LANES, 16u);
    let lane = thread / LANE_STRIDE % LANES;
    let first = thread - lane * LANE_STRIDE;
    workgroupBarrier();
    partials[thread] = value;
    workgroupBarrier();
    if lane < FAN {
        var part = value;
        for (var other = lane + FAN; other < LANES; other += FAN) {
            let next = partials[first + other * LANE_STRIDE];
            part = select(part + next, max(part, next), largest);
        }
        partials[thread] = part;
    }
    workgroupBarrier();
    var whole = partials[first];
    for (var other = 1u; other < FAN; other++) {
        let next = partials[first + other * LANE_STRIDE];
        whole = select(whole + next, max(whole, next), largest);
    }
    return whole;
}
