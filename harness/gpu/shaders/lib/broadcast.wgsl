// Where the element at `index` of a dense tensor of SHAPE lies in two others, with A_STRIDES and B_STRIDES.

fn offsets(index: u32) -> vec2u {
    var rest = index;
    var found = vec2u();
    for (var back = 0u; back < RANK; back++) { // unroll
        let axis = RANK - 1u - back;
        found += rest % SHAPE[axis] * vec2u(A_STRIDES[axis], B_STRIDES[axis]);
        rest /= SHAPE[axis];
    }
    return found;
}
