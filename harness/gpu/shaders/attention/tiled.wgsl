// Attention with register tiles. LANES threads share RUN queries: each takes two keys of a block for the scores, and
// then SHARE quads of the values.

const LANES = BLOCK_KEYS / 2u;
const DEPTH_QUADS = (DEPTH + 3u) / 4u;
// Odd pitches spread rows over the banks.
const KEYS_PITCH = CHUNK | 1u;
const SCORES_PITCH = BLOCK_KEYS + 1u;

// CHUNK quads of the depth of each key.
var<workgroup> keys: array<vec4f, BLOCK_KEYS * KEYS_PITCH>;
// The scores, and then their exponentials.
var<workgroup> scores: array<f32, BLOCK_QUERIES * SCORES_PITCH>;

fn products(first_key: u32, thread: u32) -> array<vec2f, RUN> {
    var sums = array<vec2f, RUN>();
    for (var first = 0u; first < DEPTH_QUADS; first += CHUNK) {
        workgroupBarrier();
        for (var item = thread; item < BLOCK_KEYS * CHUNK; item += THREADS) {
            keys[item / CHUNK * KEYS_PITCH + item % CHUNK] = key_quad(key_start(first_key + item / CHUNK), first + item % CHUNK);
        }
        workgroupBarrier();
        for (var quad = 0u; quad < CHUNK; quad++) {
            let at = thread % LANES * KEYS_PITCH + quad;
            let pair = mat2x4f(keys[at], keys[at + LANES * KEYS_PITCH]);
            for (var i = 0u; i < RUN; i++) { // unroll
                sums[i] += query_quad(query_start(thread / LANES * RUN + i), first + quad) * pair;
            }
        }
    }
    return sums;
}

fn run(group: u32, thread: u32) {
    enter_block(group);
    let lane = thread % LANES;
    let first = thread / LANES * RUN;
    var tops: array<f32, RUN>;
    var totals: array<f32, RUN>;
    var sums: array<array<vec4f, SHARE>, RUN>;
    for (var i = 0u; i < RUN; i++) { // unroll
        tops[i] = LOWEST;
    }
    for (var first_key = 0u; first_key < KEYS; first_key += BLOCK_KEYS) {
        var own = products(first_key, thread);
        for (var i = 0u; i < RUN; i++) { // unroll
            own[i].x = score_of(own[i].x, first + i, first_key + lane);
            own[i].y = score_of(own[i].y, first + i, first_key + lane + LANES);
            scores[(first + i) * SCORES_PITCH + lane] = max(own[i].x, own[i].y);
        }
        workgroupBarrier();
        for (var i = 0u; i < RUN; i++) { // unroll
            var top = tops[i];
            for (var other = 0u; other < LANES; other++) {
                top = max(top, scores[(first + i) * SCORES_PITCH + other]);
            }
            let shrink = exp(tops[i] - top);
            tops[i] = top;
            totals[i] *= shrink;
            for (var part = 0u; part < SHARE; part++) { // unroll
                sums[i][part] *= shrink;
            }
        }
        workgroupBarrier();
        for (var i = 0u; i < RUN; i++) { // unroll
            scores[(first + i) * SCORES_PITCH + lane] = exp(own[i].x - tops[i]);
            scores[(first + i) * SCORES_PITCH + lane + LANES] = exp(own[i].y - tops[i]);
        }
        workgroupBarrier();
        for (var number = 0u; number < BLOCK_KEYS; number++) {
            var values: array<vec4f, SHARE>;
            for (var part = 0u; part < SHARE; part++) { // unroll
                values[part] = value_quad(value_start(first_key + number), part * LANES + lane);
            }
            for (var i = 0u; i < RUN; i++) { // unroll
                let weight = scores[(first + i) * SCORES_PITCH + number];
                totals[i] += weight;
                for (var part = 0u; part < SHARE; part++) { // unroll
                    sums[i][part] += weight * values[part];
                }
            }
        }
    }
    for (var i = 0u; i < RUN; i++) { // unroll
        for (var part = 0u; part < SHARE; part++) { // unroll
            emit(first + i, part * LANES + lane, sums[i][part] / totals[i]);
        }
    }
}
