// Attention on cooperative matrices. A subgroup of 32 threads has 16 queries, and KEY_TILE matrices of each block of
// keys. With KEY_LANES above 1 several subgroups share their queries, and merge their sums at the end.
//
// A matrix's layout in registers is opaque, so scores and sums go through the subgroup's own bit of workgroup memory,
// from which each pair of threads takes one query's row.

// Rows of octets have odd pitches, which spread them over the banks.
const KEY_OCTETS = 2u * DEPTH_STEPS;
const VALUE_OCTETS = 2u * VALUE_STEPS;
const EXCHANGE_PITCH = 6u;
const WEIGHTS_PITCH = 3u;
const MERGE_QUADS = 4u * VALUE_STEPS;
const MERGE_PITCH = MERGE_QUADS + 2u;

// `tiles` holds the queries, then keys and values in turn, and at last each subgroup's results. After OPERAND_OCTETS of
// those come each subgroup's weights.
var<workgroup> exchange: array<vec4f, THREADS / 32u * 16u * EXCHANGE_PITCH>;
var<private> next_keys: array<vec4u, KEY_ROUNDS>;
var<private> next_values: array<vec4u, VALUE_ROUNDS>;

fn halves(low: vec4f, high: vec4f) -> vec4u {
    return vec4u(pack2x16float(low.xy), pack2x16float(low.zw), pack2x16float(high.xy), pack2x16float(high.zw));
}

// The first and third or the second and fourth quad of a row, which no other thread of eight finds in the same bank.
fn own_quads(matrix: Sums, thread: u32) -> mat2x4f {
    coopStoreT(matrix, &exchange[thread / 32u * 16u * EXCHANGE_PITCH], EXCHANGE_PITCH);
    workgroupBarrier();
    let at = thread / 2u * EXCHANGE_PITCH + thread % 2u;
    let quads = mat2x4f(exchange[at], exchange[at + 2u]);
    workgroupBarrier();
    return quads;
}

fn as_matrix(weights: vec4u, thread: u32) -> Left {
    set_octet(OPERAND_OCTETS + thread / 2u * WEIGHTS_PITCH + thread % 2u, weights);
    workgroupBarrier();
    let matrix = left_by_rows(OPERAND_OCTETS + thread / 32u * 16u * WEIGHTS_PITCH, WEIGHTS_PITCH);
    workgroupBarrier();
    return matrix;
}

fn fetch_keys(block: u32, thread: u32) {
    for (var round = 0u; round < KEY_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        next_keys[round] = key_octet(key_start(block * BLOCK_KEYS + item / KEY_OCTETS), item % KEY_OCTETS);
    }
}

// The second and third four of each 16 keys change places, so that a thread's own scores are of eight neighbours.
fn store_keys(thread: u32) {
    workgroupBarrier();
    for (var round = 0u; round < KEY_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        let number = item / KEY_OCTETS;
        let line = (number & ~12u) | ((number & 4u) << 1u) | ((number & 8u) >> 1u);
        if (round + 1u) * THREADS <= BLOCK_KEYS * KEY_OCTETS || number < BLOCK_KEYS {
            set_octet(line * (KEY_OCTETS + 1u) + item % KEY_OCTETS, next_keys[round]);
        }
    }
    workgroupBarrier();
}

fn fetch_values(block: u32, thread: u32) {
    for (var round = 0u; round < VALUE_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        next_values[round] = value_octet(value_start(block * BLOCK_KEYS + item / VALUE_OCTETS), item % VALUE_OCTETS);
    }
}

fn store_values(thread: u32) {
    workgroupBarrier();
    for (var round = 0u; round < VALUE_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if (round + 1u) * THREADS <= BLOCK_KEYS * VALUE_OCTETS || item < BLOCK_KEYS * VALUE_OCTETS {
            set_octet(item / VALUE_OCTETS * (VALUE_OCTETS + 1u) + item % VALUE_OCTETS, next_values[round]);
        }
    }
    workgroupBarrier();
}

fn store_queries(thread: u32) {
    for (var round = 0u; round < QUERY_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        let octet = query_octet(query_start(item / KEY_OCTETS), item % KEY_OCTETS);
        if (round + 1u) * THREADS <= BLOCK_QUERIES * KEY_OCTETS || item < BLOCK_QUERIES * KEY_OCTETS {
            set_octet(item / KEY_OCTETS * (KEY_OCTETS + 1u) + item % KEY_OCTETS, octet);
        }
    }
    workgroupBarrier();
}

// Each subgroup has left a mean of the values in `tiles`, and the largest score and the total behind it in `exchange`.
fn merge_and_emit(thread: u32) {
    workgroupBarrier();
    for (var item = thread; item < BLOCK_QUERIES * MERGE_QUADS; item += THREADS) {
        let number = item / MERGE_QUADS;
        let first = number / 16u * KEY_LANES * 16u + number % 16u;
        var top = LOWEST;
        for (var lane = 0u; lane < KEY_LANES; lane++) { // unroll
            top = max(top, exchange[first + 16u * lane].x);
        }
        var total = 0.0;
        var sum = vec4f();
        for (var lane = 0u; lane < KEY_LANES; lane++) { // unroll
            let line = first + 16u * lane;
            let weight = select(exp(exchange[line].x - top) * exchange[line].y, 1.0, KEY_LANES == 1u);
            total += weight;
            sum += weight * vec4f(tiles[line * MERGE_PITCH + item % MERGE_QUADS]);
        }
        emit(number, item % MERGE_QUADS, sum * (1.0 / total));
    }
}

fn run(group: u32, thread: u32) {
    enter_block(group);
    let subgroup = thread / 32u;
    let tile_query = subgroup / KEY_LANES * 16u;
    let tile_key = subgroup % KEY_LANES * KEY_TILE * 16u;
    if group < GROUPS {
        fetch_keys(0u, thread);
    }
    store_queries(thread);
    var queries: array<Left, DEPTH_STEPS>;
    for (var step = 0u; step < DEPTH_STEPS; step++) { // unroll
        queries[step] = left_by_rows(tile_query * (KEY_OCTETS + 1u) + 2u * step, KEY_OCTETS + 1u);
    }
    // Never written, and so zero.
    var zeros: Sums;
    var top = LOWEST;
    var total = 0.0;
    var sums: array<mat2x4f, VALUE_STEPS>;
    for (var block = 0u; block < KEY_BLOCKS; block++) {
        // Always true. The branch keeps the compiler from putting off the loads until their use.
        if group < GROUPS {
            fetch_values(block, thread);
        }
        store_keys(thread);
        var scores: array<mat2x4f, KEY_TILE>;
        var new_top = top;
        for (var tile = 0u; tile < KEY_TILE; tile++) { // unroll
            var products = zeros;
            for (var step = 0u; step < DEPTH_STEPS; step++) { // unroll
                let keys = right_by_columns((tile_key + 16u * tile) * (KEY_OCTETS + 1u) + 2u * step, KEY_OCTETS + 1u);
                products = coopMultiplyAdd(queries[step], keys, products);
            }
            let own = own_quads(products, thread);
            for (var i = 0u; i < 8u; i++) { // unroll
                let key_number = block * BLOCK_KEYS + tile_key + 16u * tile + thread % 2u * 8u + i;
                let score = score_of(own[i / 4u][i % 4u], tile_query + thread / 2u % 16u, key_number);
                scores[tile][i / 4u][i % 4u] = score;
                new_top = max(new_top, score);
            }
        }
        new_top = max(new_top, subgroupShuffleXor(new_top, 1u));
        let shrink = exp(top - new_top);
        top = new_top;
        total *= shrink;
        var weights: array<Left, KEY_TILE>;
        for (var tile = 0u; tile < KEY_TILE; tile++) { // unroll
            let low = exp(scores[tile][0] - top);
            let high = exp(scores[tile][1] - top);
            total += dot(low + high, vec4f(1.0));
            weights[tile] = as_matrix(halves(low, high), thread);
        }
        store_values(thread);
        if block + 1u < KEY_BLOCKS {
            fetch_keys(block + 1u, thread);
        }
        for (var step = 0u; step < VALUE_STEPS; step++) { // unroll
            var products = zeros;
            for (var tile = 0u; tile < KEY_TILE; tile++) { // unroll
                let values = right_by_rows((tile_key + 16u * tile) * (VALUE_OCTETS + 1u) + 2u * step, VALUE_OCTETS + 1u);
                products = coopMultiplyAdd(weights[tile], values, products);
            }
            sums[step] = sums[step] * shrink + own_quads(products, thread);
        }
    }
    total += subgroupShuffleXor(total, 1u);
    workgroupBarrier();
    let at = thread / 2u * MERGE_PITCH + thread % 2u;
    // The total is zero if all of this subgroup's keys are masked, and else at least 1.
    let factor = 1.0 / max(total, 0.5);
    for (var step = 0u; step < VALUE_STEPS; step++) { // unroll
        tiles[at + 4u * step] = vec4<f16>(sums[step][0] * factor);
        tiles[at + 4u * step + 2u] = vec4<f16>(sums[step][1] * factor);
    }
    if thread % 2u == 0u {
        exchange[thread / 2u] = vec4f(top, total, 0.0, 0.0);
    }
    merge_and_emit(thread);
}
