// Pads, slices, gathers and transposes. From STARTS[axis] on, `steps` holds how far each index of that output axis
// leads into the input, or -1 in the padding. `fill` holds the padding's value, in two words if it has 64 bits.

// Where an element of the output lies in the input, or -1.
fn source_of(index: u32) -> i32 {
    var rest = index;
    var source = 0;
    var padding = false;
    for (var back = 0u; back < RANK; back++) { // unroll
        let axis = RANK - 1u - back;
        let step = steps(STARTS[axis] + rest % SHAPE[axis]);
        source += step;
        padding = padding || step < 0;
        rest /= SHAPE[axis];
    }
    return select(source, -1, padding);
}
