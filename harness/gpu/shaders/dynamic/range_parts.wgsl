// Several workgroups to a run, of which the last to end joins their ranges. For each run, `exchange` has a counter and
// two words a part.

fn run(group: u32, thread: u32) {
    let index = group / PARTS;
    let part = group % PARTS;
    let counter = index * (2u * PARTS + 1u);
    var reach = reach_of(index, part, thread);
    if thread == 0u {
        post(counter + 2u * part + 1u, reach.x);
        post(counter + 2u * part + 2u, reach.y);
    }
    if !is_last(counter, PARTS, thread) {
        return;
    }
    if thread < PARTS {
        let slots = counter + 2u * thread + vec2u(1u, 2u);
        let words = vec2u(request(slots.x), request(slots.y));
        reach = vec2f(receive(slots.x, words.x), receive(slots.y, words.y));
    }
    store_scales(index, across(reach, thread), thread);
}
