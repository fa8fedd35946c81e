// Attention on fragments. A subgroup has QUERY_TILE matrices of queries, and KEY_TILE of each block of keys. A product's
// fragments are laid out as a left operand's, so the scores never leave the registers. With SHARERS above 1, several
// subgroups split the keys for the same queries.
//
// A `keys_` file says how the keys and values reach a subgroup.

var<private> tile_query: u32;
var<private> tile_key: u32;
// The largest score so far and the thread's total of weights, for rows l and l + 8 of each matrix of queries.
var<private> tops: array<vec2f, QUERY_TILE>;
var<private> totals: array<vec2f, QUERY_TILE>;

fn first_key(block: u32, tile: u32) -> u32 {
    return block * BLOCK_KEYS + tile_key + 16u * tile;
}

fn scores_of(products: vec4f, query_number: u32, keys: vec2u) -> vec4f {
    let top = vec2f(score_of(products.x, query_number, keys.x), score_of(products.y, query_number, keys.y));
    let bottom = vec2f(score_of(products.z, query_number + 8u, keys.x), score_of(products.w, query_number + 8u, keys.y));
    return vec4f(top, bottom);
}

fn largest_of_line(values: vec2f) -> vec2f {
    let pairs = max(values, subgroupShuffleXor(values, 1u));
    return max(pairs, subgroupShuffleXor(pairs, 2u));
}

// What turns this subgroup's sums for one matrix of queries into its share of their means.
fn factors(row: u32, thread: u32) -> vec2f {
    let pairs = totals[row] + subgroupShuffleXor(totals[row], 1u);
    let own = pairs + subgroupShuffleXor(pairs, 2u);
    if SHARERS == 1u {
        return 1.0 / own;
    }
    if row > 0u {
        workgroupBarrier();
    }
    tiles[thread] = bitcast<vec4u>(vec4f(tops[row], own));
    workgroupBarrier();
    let first = thread - thread / 32u % SHARERS * 32u;
    var top = tops[row];
    for (var sharer = 0u; sharer < SHARERS; sharer++) { // unroll
        top = max(top, bitcast<vec2f>(tiles[first + 32u * sharer].xy));
    }
    var total = vec2f();
    for (var sharer = 0u; sharer < SHARERS; sharer++) { // unroll
        let other = bitcast<vec4f>(tiles[first + 32u * sharer]);
        total += exp(other.xy - top) * other.zw;
    }
    return exp(tops[row] - top) / total;
}

fn emit_piece(number: u32, piece: mat2x4f, thread: u32) {
    let query_number = tile_query + number / (2u * STRIPS) * 16u + number % 2u * 8u + line_of(thread);
    let quad = number / 2u % STRIPS * 8u + 2u * part_of(thread);
    emit(query_number, quad, piece[0]);
    emit(query_number, quad + 1u, piece[1]);
}

fn run(group: u32, thread: u32) {
    enter_block(group);
    tile_query = thread / (32u * SHARERS) * QUERY_TILE * 16u;
    tile_key = thread / 32u % SHARERS * KEY_TILE * 16u;
    // Always true. The branch keeps the compiler from putting off the loads until their use.
    if group < GROUPS {
        start_keys(thread);
    }
    var queries: array<array<Left, 2u * DEPTH_STEPS>, QUERY_TILE>;
    for (var row = 0u; row < QUERY_TILE; row++) { // unroll
        tops[row] = vec2f(LOWEST);
        let number = tile_query + 16u * row + line_of(thread);
        for (var step = 0u; step < DEPTH_STEPS; step++) { // unroll
            let top = query_octet(query_start(number), 4u * step + part_of(thread));
            let bottom = query_octet(query_start(number + 8u), 4u * step + part_of(thread));
            queries[row][2u * step] = left_half(top, bottom, 0u);
            queries[row][2u * step + 1u] = left_half(top, bottom, 1u);
        }
    }
    var sums: array<array<mat2x4f, 2u * STRIPS>, QUERY_TILE>;
    for (var block = 0u; block < KEY_BLOCKS; block++) {
        start_block(block, thread);
        var scores: array<array<mat2x4f, KEY_TILE>, QUERY_TILE>;
        for (var tile = 0u; tile < KEY_TILE; tile++) { // unroll
            let keys = own_keys(first_key(block, tile), thread);
            for (var row = 0u; row < QUERY_TILE; row++) { // unroll
                var products = sums_of(mat2x4f());
                for (var step = 0u; step < DEPTH_STEPS; step++) { // unroll
                    let first = take_keys(tile, step, 0u, thread);
                    let second = take_keys(tile, step, 1u, thread);
                    for (var half = 0u; half < 2u; half++) { // unroll
                        let key_matrix = right_half(first, second, half);
                        products = multiply_add(queries[row][2u * step + half], key_matrix, products, thread);
                    }
                }
                let values = values_of(products);
                let number = tile_query + 16u * row + line_of(thread);
                scores[row][tile] = mat2x4f(scores_of(values[0], number, keys.xy), scores_of(values[1], number, keys.zw));
            }
        }
        end_scores(block, thread);
        for (var row = 0u; row < QUERY_TILE; row++) { // unroll
            var largest = tops[row].xxyy;
            for (var tile = 0u; tile < KEY_TILE; tile++) { // unroll
                largest = max(largest, max(scores[row][tile][0], scores[row][tile][1]));
            }
            let top = largest_of_line(max(largest.xz, largest.yw));
            let shrink = exp(tops[row] - top);
            tops[row] = top;
            var weights: array<Left, KEY_TILE>;
            var added = vec4f();
            for (var tile = 0u; tile < KEY_TILE; tile++) { // unroll
                let low = exp(scores[row][tile][0] - top.xxyy);
                let high = exp(scores[row][tile][1] - top.xxyy);
                added += low + high;
                weights[tile] = left_of(octet_of(low, high));
            }
            totals[row] = totals[row] * shrink + added.xz + added.yw;
            for (var strip = 0u; strip < STRIPS; strip++) { // unroll
                for (var i = 0u; i < 2u; i++) { // unroll
                    let earlier = sums[row][2u * strip + i];
                    var products = sums_of(mat2x4f(earlier[0] * shrink.xxyy, earlier[1] * shrink.xxyy));
                    for (var tile = 0u; tile < KEY_TILE; tile++) { // unroll
                        let value_matrix = right_of(take_values(tile, strip, i, thread));
                        products = multiply_add(weights[tile], value_matrix, products, thread);
                    }
                    sums[row][2u * strip + i] = values_of(products);
                }
            }
        }
    }
    for (var row = 0u; row < QUERY_TILE; row++) { // unroll
        let factor = factors(row, thread);
        for (var strip = 0u; strip < STRIPS; strip++) { // unroll
            for (var half = 0u; half < 2u; half++) { // unroll
                let piece = piece_of(sums[row][2u * strip], sums[row][2u * strip + 1u], half);
                pieces[2u * (row * STRIPS + strip) + half] = piece * factor[half];
            }
        }
    }
    fold_and_emit(thread);
}
