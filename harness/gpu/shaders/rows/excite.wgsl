// The gates of squeeze-and-excite: the mean of each channel over AREA pixels, and two fully connected layers. Each of
// an image's PARTS workgroups computes all HIDDEN values, and then SHARE quads of the gates.

const PIXELS = 0u;
const REDUCTION = 1u;
const EXPANSION = 2u;

// The input of each layer in turn.
var<workgroup> features: array<f32, 4u * max(IN_QUADS, HIDDEN_QUADS)>;
var<private> image: u32;
var<private> first_quad: u32;

fn term(matrix: u32, row: u32, column: u32) -> vec4f {
    switch matrix {
        case PIXELS: { return x4(4u * ((image * AREA + row) * IN_QUADS + column)); }
        case REDUCTION: { return features[row] * reduction4(row * REDUCTION_PITCH + 4u * column); }
        default: { return features[row] * expansion4(row * EXPANSION_PITCH + 4u * min(first_quad + column, QUADS - 1u)); }
    }
}

fn set_features(quad: u32, values: vec4f) {
    for (var i = 0u; i < 4u; i++) { // unroll
        features[4u * quad + i] = values[i];
    }
}

fn run(group: u32, thread: u32) {
    image = group / PARTS;
    first_quad = group % PARTS * SHARE;
    sum_columns(PIXELS, AREA, IN_QUADS, thread);
    for (var quad = thread; quad < IN_QUADS; quad += THREADS) {
        set_features(quad, column_sums[quad] / f32(AREA));
    }
    workgroupBarrier();
    sum_columns(REDUCTION, 4u * IN_QUADS, HIDDEN_QUADS, thread);
    for (var quad = thread; quad < HIDDEN_QUADS; quad += THREADS) {
        set_features(quad, activate_hidden(column_sums[quad] + hidden_bias4(4u * quad)));
    }
    workgroupBarrier();
    sum_columns(EXPANSION, HIDDEN, SHARE, thread);
    for (var column = thread; column < SHARE && first_quad + column < QUADS; column += THREADS) {
        let channel = 4u * (first_quad + column);
        finish(column_sums[column], channel, 4u * image * QUADS + channel, 4u);
    }
}
