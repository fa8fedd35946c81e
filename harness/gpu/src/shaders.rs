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
    conv: [bottleneck, depthwise_nchw, depthwise_nhwc, depthwise_tile, finish, finish_quantized, input,
        input_pixels, pool, pool_float, pool_nchw, pool_nhwc, pool_quantized, stem, window],
    each: [arg_max, binary, binary_float, binary_integer, binary_quantized, cast_from_float, cast_integer,
        cast_to_float, concat, dequantize, elements, float_order, interpolate, kinds, lookup, lrn, pick, quads,
        quantize, scale_shift, unary, words],
    lib: [activations, broadcast, upload, copy, long, main, requantize, slice, whole],
    product: [block, left_depthwise, left_gather, left_halves, left_mean, left_pairs, left_pointwise, left_window,
        matmul, matrices, nchw, nhwc, no_epilogue, right_fragments, right_gather, right_halves, right_pairs,
        right_planes, right_shared, softmax_epilogue, tiled],
    rows: [l2_normalize, lanes, mean, mean_float, mean_quantized, rows, softmax, softmax_float,
        softmax_quantized],
    tuning: [arithmetic, compare, noise, poison],
}

/// The text of `shaders/<name>.wgsl`.
pub fn file(name: &str) -> &'static str {
    FILES.iter().find(|(known, _)| *known == name).unwrap_or_else(|| panic!("there is no shader file {name}")).1
}

/// Stored tuning applies only under this name. It changes when a kernel changes so much that another tiling may win.
pub const KERNEL_VERSION: &str = "3ccc85c2feb2eec4";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_tuned_shader_changes_unnoticed() {
        let is_tuned = |name: &str| name.starts_with("product/") || name.starts_with("conv/") && !name.contains("pool");
        let lines = FILES.iter().filter(|(name, _)| is_tuned(name)).flat_map(|(_, text)| text.lines());
        let hash = icbench_engine::Scope::version_of(lines.map(str::trim).filter(|line| !line.starts_with("//")));
        assert_eq!(
            hash, "b62a85406ae7a1e8",
            "put the new hash here, and in KERNEL_VERSION if stored tuning is outdated"
        );
    }
}
