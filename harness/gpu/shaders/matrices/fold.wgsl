// From each thread's pieces to `emit_piece`. Where SHARERS neighbouring subgroups have split a sum, they add up their
// pieces through workgroup memory, FOLD at a time, and share out the emitting.

var<workgroup> tiles: array<vec4u, SHARED_SIZE>;
var<private> pieces: array<mat2x4f, PIECES>;

fn fold_and_emit(thread: u32) {
    for (var number = 0u; number < WHOLE_PIECES; number++) { // unroll
        emit_piece(number, pieces[number], thread);
    }
    let share = thread / 32u % SHARERS;
    for (var round = 0u; round < FOLD_ROUNDS; round++) { // unroll
        if round > 0u || REUSES_TILES {
            workgroupBarrier();
        }
        for (var i = 0u; i < FOLD; i++) { // unroll
            for (var quad = 0u; quad < WIDTH; quad++) { // unroll
                tiles[(i * WIDTH + quad) * THREADS + thread] = bitcast<vec4u>(pieces[round * FOLD + i][quad]);
            }
        }
        workgroupBarrier();
        for (var i = share; i < FOLD; i += SHARERS) {
            var total = mat2x4f();
            for (var quad = 0u; quad < WIDTH; quad++) { // unroll
                for (var sharer = 0u; sharer < SHARERS; sharer++) { // unroll
                    total[quad] += bitcast<vec4f>(tiles[(i * WIDTH + quad) * THREADS + thread - 32u * share + 32u * sharer]);
                }
            }
            emit_piece(round * FOLD + i, total, thread);
        }
    }
}
