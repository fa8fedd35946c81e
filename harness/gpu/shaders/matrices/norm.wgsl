// A layer norm as the prologue of staged octets. The weights hold its scales and sum to zero in each filter, which takes
// out the mean, and the biases hold its shifts. That leaves the division by each row's deviation, which waits for the sums.

const SCALES_ROWS = true;

var<workgroup> row_scales: array<f32, BLOCK_ROWS>;
// Sums of the values and of their squares. With 13 bits more than the values, these lose less than storing them did.
var<private> moments: array<vec2f, LEFT_ROUNDS>;

fn fetch_prologue(slot: u32, row: u32, octet: u32) {}

fn prologue(slot: u32, octet: vec4u) -> vec4u {
    let low = vec4f(bitcast<vec4<f16>>(octet.xy));
    let high = vec4f(bitcast<vec4<f16>>(octet.zw));
    moments[slot] += vec2f(dot(low + high, vec4f(1.0)), dot(low, low) + dot(high, high));
    return octet;
}

fn end_prologue(thread: u32) {
    workgroupBarrier();
    for (var round = 0u; round < LEFT_ROUNDS; round++) { // unroll
        let place = item_place(round, thread);
        if has_item(round, thread) {
            tiles[place.y * (BLOCK_ROWS + 1u) + place.x] = vec4u(bitcast<vec2u>(moments[round]), 0u, 0u);
        }
    }
    workgroupBarrier();
    for (var row = thread; row < BLOCK_ROWS; row += THREADS) {
        var total = vec2f();
        for (var octet = 0u; octet < CHUNK_OCTETS; octet++) {
            total += bitcast<vec2f>(tiles[octet * (BLOCK_ROWS + 1u) + row].xy);
        }
        let means = total / f32(IN_C);
        row_scales[row] = inverseSqrt(max(means.y - means.x * means.x, 0.0) + EPSILON);
    }
    workgroupBarrier();
}

fn row_scale(row: u32) -> f32 {
    return row_scales[row];
}
