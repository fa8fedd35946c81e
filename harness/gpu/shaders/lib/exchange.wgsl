// Passes floats from all workgroups of a dispatch to the one that finishes last.
//
// WGSL's barriers order memory within a workgroup only, and its atomics are relaxed. So each value travels in an atomic
// word of its own, which is zero until the value arrives. All words of `exchange` are zero again after the dispatch.

var<workgroup> earlier: u32;

fn post(slot: u32, value: f32) {
    // Only a NaN inverts to zero, and it stays a NaN with its last bit changed.
    atomicStore(&exchange_data[slot], max(~bitcast<u32>(value), 1u));
}

// Whether this is the last of `groups` workgroups to have posted, as the word `counter` tells. All threads must call it.
fn is_last(counter: u32, groups: u32, thread: u32) -> bool {
    storageBarrier();
    if thread == 0u {
        earlier = atomicAdd(&exchange_data[counter], 1u);
        if earlier + 1u == groups {
            atomicStore(&exchange_data[counter], 0u);
        }
    }
    return workgroupUniformLoad(&earlier) + 1u == groups;
}

// Reads and clears a word. Asking for several before `receive` waits for any keeps the requests in flight together.
fn request(slot: u32) -> u32 {
    return atomicExchange(&exchange_data[slot], 0u);
}

// Every workgroup has made its stores, so this waits for memory and never for another workgroup.
fn receive(slot: u32, requested: u32) -> f32 {
    var word = requested;
    while word == 0u {
        word = request(slot);
    }
    return bitcast<f32>(~word);
}
