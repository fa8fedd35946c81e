// Several workgroups to a run, of which the last to end joins their ranges. For each run, `exchange` has a counter and
// two words a part, all of which are left zero.

var<workgroup> earlier: u32;

// Every part has made its stores, so this waits for memory and never for another workgroup.
fn take(slot: u32) -> f32 {
    var word = 0u;
    while word == 0u {
        word = atomicExchange(&exchange_data[slot], 0u);
    }
    return bitcast<f32>(~word);
}

fn run(group: u32, thread: u32) {
    let index = group / PARTS;
    let part = group % PARTS;
    let counter = index * (2u * PARTS + 1u);
    var reach = reach_of(index, part, thread);
    if thread == 0u {
        atomicStore(&exchange_data[counter + 2u * part + 1u], ~bitcast<u32>(reach.x));
        atomicStore(&exchange_data[counter + 2u * part + 2u], ~bitcast<u32>(reach.y));
        earlier = atomicAdd(&exchange_data[counter], 1u);
    }
    if workgroupUniformLoad(&earlier) + 1u < PARTS {
        return;
    }
    if thread < PARTS {
        reach = vec2f(take(counter + 2u * thread + 1u), take(counter + 2u * thread + 2u));
        atomicStore(&exchange_data[counter], 0u);
    }
    store_scales(index, across(reach, thread), thread);
}
