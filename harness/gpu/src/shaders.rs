//! The WGSL files, which kernels are put together from.

macro_rules! shaders {
    ($($folder:ident: [$($file:ident),* $(,)?],)*) => {
        const FILES: &[(&str, &str)] = &[$($((
            concat!(stringify!($folder), "/", stringify!($file)),
            include_str!(concat!("../shaders/", stringify!($folder), "/", stringify!($file), ".wgsl")),
        ),)*)*];
    };
}

shaders! {
    attention: [heads, keys, keys_direct, keys_staged, matrices, octets_gathered, octets_stored, tiled],
    conv: [bottleneck, depthwise_nchw, depthwise_nhwc, depthwise_tile, finish, finish_quantized, input,
        input_gated, input_pixels, pool, pool_float, pool_nchw, pool_nhwc, pool_quantized, stem, window],
    dynamic: [conv_sums, dequantize, divide, product, quantize, range, range_parts, range_whole],
    each: [arg_max, binary, binary_float, binary_integer, binary_quantized, cast_from_float, cast_integer,
        cast_to_float, concat, dequantize, elements, float_order, interpolate, kinds, lookup, lrn, pick,
        pick_elements, pick_quads, quads, quantize, scale_shift, unary, words],
    lib: [activations, broadcast, copy, exchange, high_product, high_product_int64, long, main, requantize, slice,
        upload, whole],
    matrices: [emulated, fold, fragments, gate, left_direct, left_staged, native, no_prologue, norm, octets,
        output_layer, output_quads, piece_octet, piece_quad, pixels, probe, product, right_gathered, right_packed,
        shortcut, stage_octets, stage_quads, unscaled, window],
    product: [block, block_emit, block_left, block_right, emit_nhwc, left_depthwise, left_gather, left_mean,
        left_packed, left_pointwise, left_window, matmul, multiply, multiply_packed, nchw, no_epilogue, right_filters,
        right_gather, right_planes, softmax_epilogue, tiled],
    rows: [columns, excite, l2_normalize, lanes, lanes_shuffled, mean, mean_float, mean_quantized, norm, rows, softmax,
        softmax_float, softmax_quantized, squeeze],
    tuning: [arithmetic, compare, noise, packed_dots, poison, products],
}

/// The text of `shaders/<name>.wgsl`.
pub fn file(name: &str) -> &'static str {
    FILES.iter().find(|(known, _)| *known == name).unwrap_or_else(|| panic!("there is no shader file {name}")).1
}

/// Changes whenever the code of a shader does. Stored tuning applies only under the version that it was made with.
pub fn version() -> String {
    let lines = FILES.iter().flat_map(|(_, text)| text.lines()).map(str::trim);
    icbench_engine::Scope::version_of(lines.filter(|line| !line.starts_with("//")))
}
