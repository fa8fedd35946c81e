// A kernel is a prelude of constants and buffers followed by some of these files. One of them defines
// `run(group, thread)`, which `whole.wgsl` or `slice.wgsl` calls.
//
// For a buffer `x` the prelude defines `x(i)`, the element at `i`, and `x4(i)`, the four from `i` on. For one that
// is written it defines `set_x4(i, values, count)`, which stores the first `count` of four. `Num` is the type of sums.

alias Quad = vec4<Num>;
