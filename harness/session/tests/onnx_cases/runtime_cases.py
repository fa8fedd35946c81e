"""Models with ONNX Runtime's answers, for what ONNX's node cases leave out.

Those are all of the newest opset and of one node. These have old opsets, seeded window geometry, exporters' shape
arithmetic, and what ONNX Runtime's quantizer makes of small models, statically and dynamically.
"""

import logging
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import numpy_helper, parser
from onnxruntime import quantization

RNG = np.random.default_rng(0)


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: list[np.ndarray]
    outputs: list[np.ndarray]
    rtol: float = 1e-4
    atol: float = 1e-5
    integer: bool = False
    """Whether all of its arithmetic must run in integers."""
    dynamic: bool = False
    """Whether each of its layers must be one dynamically quantized node."""


def normal(*shape: int) -> np.ndarray:
    return RNG.normal(size=shape).astype("f4")


def weights(*shape: int) -> np.ndarray:
    return np.asarray(normal(*shape) * np.prod(shape[1:]) ** -0.5, "f4")


def build(opset: int, shape: tuple[int, ...], body: str, **constants: np.ndarray) -> onnx.ModelProto:
    """A model from `x` to `y`, with its nodes in ONNX's own syntax."""
    header = f'<ir_version: 8, opset_import: ["": {opset}]>'
    model = parser.parse_model(f"{header} g (float{list(shape)} x) => (float y) {{ {body} }}")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    return model


def answered(name: str, model: onnx.ModelProto) -> Case:
    x = normal(*(dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim))
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return Case(name, model, [x], ort.InferenceSession(model.SerializeToString(), options).run(None, {"x": x}))


def old_opsets() -> Iterator[Case]:
    constants = {
        "up": np.array([1, 1, 2, 1.5], "f4"),
        "down": np.array([1, 1, 0.6, 0.5], "f4"),
        "slope": normal(4, 1, 1),
    }
    for opset, body in [
        (7, "y = Clip<min = -0.5, max = 0.25>(x)"),
        (7, "y = Softmax(x)"),
        (11, "y = Softmax<axis = -2>(x)"),
        (7, "y = Pad<pads = [0, 0, 1, -1, 0, 1, 0, 2], value = 1.5>(x)"),
        (7, 'y = Pad<pads = [0, 0, 2, 1, 0, 0, 1, 3], mode = "reflect">(x)'),
        (9, "y = Slice<starts = [1, -4], ends = [1000, -1], axes = [3, 2]>(x)"),
        (7, "a, y = Split<axis = 1, split = [1, 3]>(x)"),
        (7, "a = Unsqueeze<axes = [0, 3]>(x) y = Squeeze<axes = [3]>(a)"),
        (7, "y = ReduceMean<axes = [2, 3], keepdims = 0>(x)"),
        (11, "y = ReduceSum<axes = [-1, 1]>(x)"),
        (13, "y = ReduceMax<axes = [0, 2, 3]>(x)"),
        (7, "y, mask = Dropout<ratio = 0.5>(x)"),
        (7, "y = PRelu(x, slope)"),
        (7, "y = LRN<size = 3, alpha = 0.5>(x)"),
        (7, "y = GlobalLpPool(x)"),
        (7, "y = Upsample<scales = [1.0, 1.0, 2.0, 3.0]>(x)"),
        (9, 'y = Upsample<mode = "linear">(x, up)'),
        (10, "y = Resize(x, up)"),
        (10, "y = Resize(x, down)"),
        (10, 'y = Resize<mode = "linear">(x, down)'),
    ]:
        used = {name: value for name, value in constants.items() if f"{name})" in body}
        yield answered(f"opset {opset}: {body}", build(opset, (2, 4, 5, 6), body, **used))


def windows() -> Iterator[Case]:
    for operator, axes in [*product(["Conv", "MaxPool", "AveragePool"], [1, 2, 2, 2])] * 5:
        size, strides = RNG.integers(1, 4, (2, axes)).tolist()
        settings = f"kernel_shape = {size}, strides = {strides}"
        if RNG.random() < 0.3:
            strides = np.minimum(size, strides).tolist()
            rule = RNG.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
            settings = f'kernel_shape = {size}, strides = {strides}, auto_pad = "{rule}"'
        else:
            settings += (
                f", pads = {RNG.integers(0, size * 2).tolist()}, dilations = {RNG.integers(1, 3, axes).tolist()}"
            )
            settings += f", ceil_mode = {RNG.integers(2)}" * (operator != "Conv")
        settings += f", count_include_pad = {RNG.integers(2)}" * (operator == "AveragePool")
        shape, groups = (2, 4, *RNG.integers(6, 10, axes).tolist()), int(RNG.choice([1, 2, 4]))
        if operator == "Conv":
            body = f"y = Conv<{settings}, group = {groups}>(x, w, b)"
            model = build(19, shape, body, w=weights(8, 4 // groups, *size), b=normal(8))
        else:
            model = build(19, shape, body := f"y = {operator}<{settings}>(x)")
        yield answered(f"{shape}: {body}", model)


def einsums() -> Iterator[Case]:
    for equation, shape in [
        ("bhid,bhjd->bhij", (2, 3, 6, 5)),
        ("aecd,abcd->acbe", (2, 7, 4, 5)),
        ("abcd,cde->abe", (4, 5, 3)),
        ("...c, cd -> d...", (5, 2)),
        ("...ij,...jk->...ik", (1, 3, 5, 2)),
        ("abcd,e->eadcb", (2,)),
    ]:
        yield answered(
            equation, build(13, (2, 3, 4, 5), f'y = Einsum<equation = "{equation}">(x, w)', w=normal(*shape))
        )


def keras_layer_norm() -> Case:
    """A batch norm over `[1, tokens, channels, 1]`, with statistics that the graph computes."""
    body = """
        planes = Reshape(x, tall) mean = ReduceMean<axes = [0, 2, 3]>(planes) centred = Sub(planes, mean)
        sums = ReduceSumSquare<axes = [0, 2, 3], keepdims = 0>(centred) variance = Div(sums, count)
        means = Squeeze(mean) standard = BatchNormalization<epsilon = 0.001>(planes, ones, zeros, means, variance)
        tokens = Reshape(standard, wide) scaled = Mul(tokens, gamma) y = Add(scaled, beta)
    """
    shapes = {"tall": np.array([1, 6, 8, 1]), "wide": np.array([2, 3, 8])}
    neutral = {"ones": np.ones(6, "f4"), "zeros": np.zeros(6, "f4"), "count": np.array(8, "f4")}
    return answered(
        "Keras's layer norm", build(13, (2, 3, 8), body, **shapes, **neutral, gamma=normal(8), beta=normal(8))
    )


def shape_arithmetic() -> Case:
    """PyTorch's `view(n, 2, c // 2, -1)`, and a dense layer on what comes out."""
    body = """
        zero = Constant<value = int64 {0}>() one = Constant<value_ints = [1]>() two = Constant<value_ints = [2]>()
        first = Constant<value_ints = [0]>() open = Neg(one)
        shape = Shape(x) n = Gather(shape, zero) batch = Unsqueeze(n, first)
        c = Slice(shape, one, two) real = Cast<to = 1>(c) divisor = Cast<to = 1>(two) half = Div(real, divisor)
        whole = Floor(half) group = Cast<to = 7>(whole) nothing = Slice(shape, one, one)
        target = Concat<axis = 0>(batch, nothing, two, group, open) grouped = Reshape(x, target)
        shuffled = Transpose<perm = [0, 2, 1, 3]>(grouped) dense = MatMul(shuffled, w) y = Flatten(dense)
    """
    return answered("shape arithmetic", build(13, (2, 6, 3, 3), body, w=weights(9, 5)))


def standardized_weights() -> Case:
    """Batch norm in training mode on constants, as in PyTorch's exports of NFNets."""
    body = """
        rows, running_mean, running_variance = BatchNormalization<training_mode = 1>(w, gain, bias, mean, variance)
        shape = Constant<value_ints = [3, 2, 2, 2]>() filters = Reshape(rows, shape) y = Conv(x, filters)
    """
    terms = {name: normal(3) for name in ("gain", "bias", "mean", "variance")}
    model = build(15, (1, 2, 4, 4), body, w=normal(1, 3, 8), **terms)
    return answered("standardized weights", model)


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self) -> None:
        self.batches = iter([{"x": normal(2, 3, 12, 12)} for _ in range(4)])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.batches, None)


def quantized() -> Iterator[Case]:
    body = """
        stem = Conv<pads = [1, 1, 1, 1]>(x, w1, b1) a = Relu(stem)
        pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(a)
        depthwise = Conv<pads = [1, 1, 1, 1], group = 8>(pooled, w2) b = LeakyRelu<alpha = 0.1>(depthwise)
        means = GlobalAveragePool(b) gates = Sigmoid(means) gated = Mul(b, gates) sum = Add(gated, pooled)
        both = Concat<axis = 1>(sum, pooled) all = AveragePool<kernel_shape = [6, 6]>(both) flat = Flatten(all)
        hidden = Gemm<transB = 1>(flat, w3, b3) product = MatMul(hidden, w4) logits = Add(product, b4)
        y = Softmax(logits)
    """
    constants = {"w1": weights(8, 3, 3, 3), "b1": normal(8), "w2": weights(8, 1, 3, 3), "w3": weights(12, 16)}
    source = build(13, (2, 3, 12, 12), body, **constants, b3=normal(12), w4=weights(12, 5) / 2, b4=normal(5))
    source = onnx.shape_inference.infer_shapes(source)
    kinds = quantization.QuantType
    for form, kind, per_channel in product(quantization.QuantFormat, [kinds.QUInt8, kinds.QInt8], [False, True]):
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(source, path := Path(folder) / "model.onnx")
            # Seven-bit weights keep ONNX Runtime's x86 kernels from saturating.
            settings = {"activation_type": kind, "per_channel": per_channel, "reduce_range": True}
            quantization.quantize_static(path, path, Calibration(), form, **settings)
            case = answered(f"{form} {kind} per_channel={per_channel}", onnx.load(path))
        case.rtol, case.atol, case.integer = 0, 1.5 / 255, True
        yield case


def quantized_products() -> Iterator[Case]:
    """Products of two computed tensors, and with a stack of constant matrices."""
    body = "t = Transpose<perm = [0, 1, 3, 2]>(x) scores = MatMul(x, t) y = MatMul(scores, w)"
    source = onnx.shape_inference.infer_shapes(build(13, (2, 3, 12, 12), body, w=weights(3, 12, 5)))
    for form in quantization.QuantFormat:
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(source, path := Path(folder) / "model.onnx")
            unsigned = quantization.QuantType.QUInt8
            quantization.quantize_static(
                path, path, Calibration(), form, activation_type=unsigned, weight_type=unsigned
            )
            case = answered(f"{form} products", onnx.load(path))
        step = next(numpy_helper.to_array(t) for t in case.model.graph.initializer if t.name == "y_scale")
        case.rtol, case.atol, case.integer = 0, 1.5 * float(step), True
        yield case


def dynamically_quantized() -> Iterator[Case]:
    """Every layer reads the input or an exact function of it, so that no runtime can round it to another byte."""
    body = """
        stem = Conv<pads = [1, 1, 1, 1]>(x, w1, b1) positive = Relu(x)
        depthwise = Conv<pads = [0, 1, 2, 1], group = 4>(positive, w2) sum = Add(stem, depthwise)
        first = MatMul(x, w3) biased = Add(first, b3) second = MatMul(x, w4) gated = Mul(biased, second)
        t = Transpose<perm = [0, 1, 3, 2]>(x) third = MatMul(t, w4) scores = MatMul(x, t)
        negative = Neg(x) alone = MatMul(negative, w3) shifted = Add(alone, b3)
        y = Concat<axis = 3>(sum, gated, third, scores, t, shifted)
    """
    layers = {"w1": weights(4, 4, 3, 3), "w2": weights(4, 1, 3, 3), "w3": weights(6, 5), "w4": weights(6, 5)}
    source = onnx.shape_inference.infer_shapes(build(13, (2, 4, 6, 6), body, **layers, b1=normal(4), b3=normal(5)))
    kinds = quantization.QuantType
    for kind, per_channel, fused in product([kinds.QUInt8, kinds.QInt8], [False, True], [False, True]):
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(source, path := Path(folder) / "model.onnx")
            # Seven-bit weights keep ONNX Runtime's x86 kernels from saturating.
            settings = {"weight_type": kind, "per_channel": per_channel, "reduce_range": kind == kinds.QInt8}
            quantization.quantize_dynamic(path, path, extra_options={"MatMulConstBOnly": False}, **settings)
            if fused:
                options = ort.SessionOptions()
                options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
                options.optimized_model_filepath = str(path := Path(folder) / "fused.onnx")
                ort.InferenceSession(Path(folder) / "model.onnx", options)
            case = answered(f"dynamic {kind} per_channel={per_channel} fused={fused}", onnx.load(path))
        case.dynamic = True
        yield case


def guarded_softmax() -> Case:
    """As PyTorch writes attention with a mask."""
    body = "m = Add(x, mask)  p = Softmax<axis = -1>(m)  lost = IsNaN(p)  y = Where(lost, zero, p)"
    mask = np.where(np.tri(5), 0, -np.inf).astype("f4")
    return answered("guarded softmax", build(18, (2, 5, 5), body, mask=mask, zero=np.zeros((), "f4")))


def guarded_quantized_softmax() -> Case:
    """What the quantizer makes of that."""
    body = """
        p = Softmax<axis = -1>(x)  steps = QuantizeLinear(p, step)  back = DequantizeLinear(steps, step)
        lost = IsNaN(back)  y = Where(lost, zero, back)
    """
    step = np.array(1 / 255, "f4")
    case = answered("guarded quantized softmax", build(18, (2, 5, 5), body, step=step, zero=np.zeros((), "f4")))
    case.rtol, case.atol = 0, 1.5 * float(step)
    return case


def resized_positions() -> Iterator[Case]:
    """A transformer's position embeddings at another image size, as transformers and timm resize them."""
    settings = ["antialias = 0", "antialias = 1, exclude_outside = 1, cubic_coeff_a = -0.5"]
    for setting, size in product(settings, [(4, 3), (9, 13)]):
        body = f'fitted = Resize<mode = "cubic", {setting}>(learned, , , size)  y = Add(x, fitted)'
        model = build(18, (2, 6, *size), body, learned=normal(1, 6, 7, 7), size=np.array([1, 6, *size]))
        yield answered(f"positions to {size} with {setting}", model)


def runtime_cases() -> Iterator[Case]:
    logging.disable(logging.WARNING)
    ort.set_default_logger_severity(3)
    yield from old_opsets()
    yield from windows()
    yield shape_arithmetic()
    yield standardized_weights()
    yield from quantized()
    yield from einsums()
    yield keras_layer_norm()
    yield from quantized_products()
    yield from dynamically_quantized()
    yield guarded_softmax()
    yield guarded_quantized_softmax()
    yield from resized_positions()
