// Where the operands of one head lie. A workgroup takes BLOCK_QUERIES of its queries through all keys, block by block,
// and rescales what it has summed whenever the largest score grows. So no score goes to memory.

const QUERY_BLOCKS = (QUERIES + BLOCK_QUERIES - 1u) / BLOCK_QUERIES;
const KEY_BLOCKS = (KEYS + BLOCK_KEYS - 1u) / BLOCK_KEYS;
// The score of a key past the last, and the largest score before the first.
const LOWEST = -3.4028234e38f;

var<private> batch_row: u32;
var<private> head: u32;
var<private> first_query: u32;

fn enter_block(group: u32) {
    first_query = group % QUERY_BLOCKS * BLOCK_QUERIES;
    head = group / QUERY_BLOCKS % HEADS;
    batch_row = group / (QUERY_BLOCKS * HEADS);
}

// Queries count from the block's first. The last query and the last key stand in for those past them.
fn clamped_query(number: u32) -> u32 {
    return min(first_query + number, QUERIES - 1u);
}

fn query_start(number: u32) -> u32 {
    return (batch_row * QUERIES + clamped_query(number)) * QUERY_PITCH + QUERY_OFFSET + head * QUERY_STRIDE;
}

fn key_start(number: u32) -> u32 {
    return (batch_row * KEYS + min(number, KEYS - 1u)) * KEY_PITCH + KEY_OFFSET + head / HEADS_PER_KEY * KEY_STRIDE;
}

fn value_start(number: u32) -> u32 {
    return (batch_row * KEYS + min(number, KEYS - 1u)) * VALUE_PITCH + VALUE_OFFSET + head / HEADS_PER_KEY * VALUE_STRIDE;
}

// Four channels of a head from `start` on, which are zero past its depth.
fn query_quad(start: u32, quad: u32) -> vec4f {
    return within(DEPTH, quad, query4(start + 4u * min(quad, (DEPTH - 1u) / 4u)));
}

fn key_quad(start: u32, quad: u32) -> vec4f {
    return within(DEPTH, quad, key4(start + 4u * min(quad, (DEPTH - 1u) / 4u)));
}

fn value_quad(start: u32, quad: u32) -> vec4f {
    return within(VALUE_DEPTH, quad, value4(start + 4u * min(quad, (VALUE_DEPTH - 1u) / 4u)));
}

fn within(depth: u32, quad: u32, values: vec4f) -> vec4f {
    return select(vec4f(), values, 4u * quad + vec4u(0u, 1u, 2u, 3u) < vec4u(depth));
}

fn score_of(product: f32, query_number: u32, key_number: u32) -> f32 {
    let matrix = batch_row % BIAS_WINDOWS * BIAS_HEADS + head % BIAS_HEADS;
    let score = add_bias(product * SCALE, (matrix * QUERIES + clamped_query(query_number)) * KEYS + min(key_number, KEYS - 1u));
    return select(LOWEST, score, KEYS % BLOCK_KEYS == 0u || key_number < KEYS);
}

fn emit(query_number: u32, quad: u32, values: vec4f) {
    if first_query + query_number < QUERIES && 4u * quad < VALUE_DEPTH {
        let start = ((batch_row * QUERIES + first_query + query_number) * HEADS + head) * VALUE_DEPTH;
        set_y4(start + 4u * quad, values, VALUE_DEPTH - 4u * quad);
    }
}
