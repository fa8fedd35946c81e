// A whole NHWC inverted residual: expand, depthwise, project. A workgroup makes TILE_H x TILE_W output pixels, and
// goes through the expanded channels CHUNK quads at a time, so that they never leave workgroup memory.
// The window's constants are the depthwise convolution's, and IN_C is the number of expanded channels.
// `inner_bias` holds the expansion's biases, and then the depthwise convolution's.

const TILE = TILE_H * TILE_W;
const PATCH = PATCH_H * PATCH_W;
const TILES_ACROSS = (OUT_W + TILE_W - 1u) / TILE_W;
const TILES_DOWN = (OUT_H + TILE_H - 1u) / TILE_H;
// Odd pitches spread the pixels of one channel over the banks.
const NARROW_PITCH = NARROW_QUADS | 1u;
const CHUNK_PITCH = CHUNK | 1u;
// A thread takes RUN pixels, this far apart, for each weight that it loads.
const PATCH_RUNS = (PATCH + RUN - 1u) / RUN;
const TILE_RUNS = (TILE + RUN - 1u) / RUN;

var<workgroup> narrow: array<vec4f, PATCH * NARROW_PITCH>;
var<workgroup> expanded: array<vec4f, PATCH * CHUNK_PITCH>;
var<workgroup> filtered: array<vec4f, TILE * CHUNK_PITCH>;
var<private> corner: Pixel;
var<private> sums: array<vec4f, PROJECTIONS * RUN>;

fn patch_position(pixel: u32) -> vec2u {
    return vec2u(input_y(corner.y, pixel / PATCH_W), input_x(corner.x, pixel % PATCH_W));
}

fn load_patch(thread: u32) {
    for (var item = thread; item < PATCH * NARROW_QUADS; item += THREADS) {
        let pixel = item / NARROW_QUADS;
        let at = min(patch_position(pixel), vec2u(IN_H - 1u, IN_W - 1u));
        let start = ((corner.image * IN_H + at.x) * IN_W + at.y) * NARROW_QUADS;
        narrow[pixel * NARROW_PITCH + item % NARROW_QUADS] = x4(4u * (start + item % NARROW_QUADS));
    }
}

fn expand(first: u32, thread: u32) {
    for (var item = thread; item < PATCH_RUNS * CHUNK; item += THREADS) {
        let channel = 4u * (first + item % CHUNK);
        var values: array<vec4f, RUN>;
        for (var i = 0u; i < RUN; i++) { // unroll
            values[i] = inner_bias4(channel);
        }
        for (var quad = 0u; quad < NARROW_QUADS; quad++) {
            let at = 4u * quad * EXPAND_PITCH + channel;
            let block = mat4x4f(
                expansion4(at),
                expansion4(at + EXPAND_PITCH),
                expansion4(at + 2u * EXPAND_PITCH),
                expansion4(at + 3u * EXPAND_PITCH),
            );
            for (var i = 0u; i < RUN; i++) { // unroll
                let pixel = min(item / CHUNK + i * PATCH_RUNS, PATCH - 1u);
                values[i] = multiply_add(block, narrow[pixel * NARROW_PITCH + quad], values[i]);
            }
        }
        for (var i = 0u; i < RUN; i++) { // unroll
            let pixel = item / CHUNK + i * PATCH_RUNS;
            if pixel < PATCH {
                let real = all(patch_position(pixel) < vec2u(IN_H, IN_W));
                expanded[pixel * CHUNK_PITCH + item % CHUNK] = select(vec4f(), activate_expanded(values[i]), real);
            }
        }
    }
}

fn convolve(first: u32, thread: u32) {
    for (var item = thread; item < TILE * CHUNK; item += THREADS) {
        let pixel = item / CHUNK;
        let channel = 4u * (first + item % CHUNK);
        let origin = pixel / TILE_W * STRIDE_H * PATCH_W + pixel % TILE_W * STRIDE_W;
        var sum = inner_bias4(IN_C + channel);
        for (var tap = 0u; tap < TAPS; tap++) { // unroll
            let source = origin + tap / WINDOW_W * PATCH_W + tap % WINDOW_W;
            sum += expanded[source * CHUNK_PITCH + item % CHUNK] * taps4(tap * TAP_PITCH + channel);
        }
        filtered[pixel * CHUNK_PITCH + item % CHUNK] = activate_depthwise(sum);
    }
}

fn project(first: u32, thread: u32) {
    for (var round = 0u; round < PROJECTIONS; round++) { // unroll
        let item = round * THREADS + thread;
        if item < TILE_RUNS * FINAL_QUADS {
            for (var quad = 0u; quad < CHUNK; quad++) {
                let at = 4u * ((first + quad) * PITCH + item % FINAL_QUADS);
                let block = mat4x4f(
                    weights4(at),
                    weights4(at + PITCH),
                    weights4(at + 2u * PITCH),
                    weights4(at + 3u * PITCH),
                );
                for (var i = 0u; i < RUN; i++) { // unroll
                    let pixel = min(item / FINAL_QUADS + i * TILE_RUNS, TILE - 1u);
                    let slot = round * RUN + i;
                    sums[slot] = multiply_add(block, filtered[pixel * CHUNK_PITCH + quad], sums[slot]);
                }
            }
        }
    }
}

fn multiply_add(block: mat4x4f, values: vec4f, sum: vec4f) -> vec4f {
    return sum + block[0] * values.x + block[1] * values.y + block[2] * values.z + block[3] * values.w;
}

fn run(group: u32, thread: u32) {
    corner = Pixel(
        group / (TILES_ACROSS * TILES_DOWN),
        group / TILES_ACROSS % TILES_DOWN * TILE_H,
        group % TILES_ACROSS * TILE_W,
    );
    load_patch(thread);
    workgroupBarrier();
    for (var first = 0u; first < IN_C / 4u; first += CHUNK) {
        expand(first, thread);
        workgroupBarrier();
        convolve(first, thread);
        workgroupBarrier();
        project(first, thread);
    }
    for (var round = 0u; round < PROJECTIONS; round++) { // unroll
        let item = round * THREADS + thread;
        let channel = item % FINAL_QUADS * 4u;
        for (var i = 0u; i < RUN; i++) { // unroll
            let pixel = item / FINAL_QUADS + i * TILE_RUNS;
            let y = corner.y + pixel / TILE_W;
            let x = corner.x + pixel % TILE_W;
            if item < TILE_RUNS * FINAL_QUADS && pixel < TILE && y < OUT_H && x < OUT_W {
                let index = ((corner.image * OUT_H + y) * OUT_W + x) * FINAL_QUADS * 4u + channel;
                finish(sums[round * RUN + i], channel, index, 4u);
            }
        }
    }
}
