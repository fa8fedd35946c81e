// Pads, slices, gathers and transposes. From STARTS[axis] on, `steps` holds how far each index of that output axis
// leads into the input, or -1 in the padding. `fill` holds the padding's value, in two words if it has 64 bits.

fn element(index: u32) -> Num {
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
    return select(x(u32(select(source, 0, padding))), fill(index % WORDS), padding);
}
