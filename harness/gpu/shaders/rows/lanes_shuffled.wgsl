// As `lanes.wgsl`, for lanes that are neighbours. Within a subgroup they exchange registers.

var<workgroup> partials: array<Num, max(THREADS / SUBGROUP, 1u)>;

fn across_lanes(value: Num, thread: u32, largest: bool) -> Num {
    var whole = value;
    for (var distance = 1u; distance < min(LANES, SUBGROUP); distance *= 2u) {
        let next = subgroupShuffleXor(whole, distance);
        whole = select(whole + next, max(whole, next), largest);
    }
    if LANES <= SUBGROUP {
        return whole;
    }
    workgroupBarrier();
    if thread % SUBGROUP == 0u {
        partials[thread / SUBGROUP] = whole;
    }
    workgroupBarrier();
    let first = thread / LANES * (LANES / SUBGROUP);
    whole = partials[first];
    for (var other = 1u; other < LANES / SUBGROUP; other++) {
        let next = partials[first + other];
        whole = select(whole + next, max(whole, next), largest);
    }
    return whole;
}
