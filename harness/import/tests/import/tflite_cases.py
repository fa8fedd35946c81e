"""Writes small .tflite files into a folder, with their inputs and LiteRT's reference answers in cases.json."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from litert import run_builtin
from tflite_builder import (
    RANDOM,
    Operator,
    Tensor,
    given,
    ints,
    model_of,
    options,
    pack,
    pack_with_trailing_data,
    ports,
    result,
)

F32, U8, I8 = "float32", "uint8", "int8"
IMAGE = [2, 7, 6, 4]
SAME, VALID = 0, 1
Cases = Iterator[list[Operator]]

# Quantized operators that may be one step from LiteRT's. All the others must give the same bits.
ONE_STEP = {"SOFTMAX", "DIV", "L2_NORMALIZATION", "RESIZE_BILINEAR", "SQUARED_DIFFERENCE", "BATCH_MATMUL"}


def one(kind: str, inputs: list[Tensor | None], output: Tensor, table: Any = None) -> list[Operator]:
    return [Operator(kind, inputs, [output], table)]


def parameters(dtype: str, shape: list[int], axis: int, per_channel: bool = True) -> list[Tensor]:
    """Weights and a bias for an input of scale 0.05."""
    weights = given(dtype, shape, 0.0021, 5 if dtype == U8 else 0, constant=True)
    if dtype == F32:
        return [weights, given(F32, [shape[axis]], constant=True)]
    if dtype != U8 and per_channel:
        weights.scales, weights.axis = list(RANDOM.uniform(0.001, 0.003, shape[axis])), axis
    bias = given("int32", [shape[axis]], constant=True)
    bias.scales = [0.05 * scale for scale in weights.scales]
    return [weights, bias]


def layers(t: str) -> Cases:
    for padding, stride, dilation, fused in [(SAME, 1, 1, 0), (SAME, 2, 1, 3), (VALID, 3, 1, 1), (SAME, 1, 2, 2)]:
        window = {"padding": padding, "strideH": stride, "strideW": min(stride, 2), "fusedActivationFunction": fused}
        table = options("Conv2D", dilationHFactor=dilation, **window)
        yield one("CONV_2D", [given(t, IMAGE), *parameters(t, [5, 3, 2, 4], 0)], result(t), table)
        table = options("DepthwiseConv2D", dilationWFactor=dilation, depthMultiplier=stride, **window)
        yield one("DEPTHWISE_CONV_2D", [given(t, IMAGE), *parameters(t, [1, 2, 3, 4 * stride], 3)], result(t), table)
        for kind in ["MAX_POOL_2D", "AVERAGE_POOL_2D"] + ["L2_POOL_2D"] * (t == F32):
            yield one(kind, [given(t, IMAGE)], result(t), options("Pool2D", filterHeight=3, filterWidth=2, **window))
    table = options("Conv2D", strideH=1, strideW=1)
    yield one("CONV_2D", [given(t, IMAGE), *parameters(t, [6, 3, 3, 2], 0)], result(t), table)
    if t == I8:
        yield one("CONV_2D", [given(t, IMAGE), *parameters("int4", [5, 3, 3, 4], 0)], result(t, 0.01), table)
    for depth, keep, per_channel in [(24, False, False), (4, True, True)]:
        weights, bias = parameters(t, [9, depth], 0, per_channel)
        table = options("FullyConnected", keepNumDims=keep, fusedActivationFunction=int(keep))
        yield one("FULLY_CONNECTED", [given(t, IMAGE), weights, None if keep else bias], result(t), table)
    yield one("SOFTMAX", [given(t, [3, 11])], result(t, 1 / 256, -128), options("Softmax", beta=0.7))
    yield one("L2_NORMALIZATION", [given(t, IMAGE)], result(t, 1 / 128, 0), options("L2Norm"))
    for corners, half in [(False, False), (True, False), (False, True)]:
        for kind, name in [("RESIZE_BILINEAR", "ResizeBilinear"), ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")]:
            table = options(name, alignCorners=corners, halfPixelCenters=half)
            yield one(kind, [given(t, IMAGE), ints([13, 4])], result(t), table)
            yield one(kind, [given(t, [1, 300, 1, 2]), ints([224, 1])], result(t), table)
    if t != U8:
        for adjoint, constant in [(False, False), (True, False), (False, True), (True, True)]:
            a, b = given(t, [2, 4, 4]), given(t, [3, 4] if adjoint else [4, 3], 0.002, 0, constant)
            yield one("BATCH_MATMUL", [a, b], result(t), options("BatchMatMul", adjX=adjoint, adjY=adjoint))


def arithmetic(t: str) -> Cases:
    for shape, fused in [(IMAGE, 0), ([4], 1), ([2, 1, 1, 4], 3), ([], 0)]:
        for kind in ["ADD", "SUB", "MUL"]:
            other = given(t, shape, 0.021, -9, constant=len(shape) < 2)
            table = options(kind.title(), fusedActivationFunction=fused)
            yield one(kind, [given(t, IMAGE), other], result(t, 0.083, 7), table)
    divisor = given(t, [4], 0.02, -128)
    divisor.values = np.array([70, 90, 110, 127]).astype(t)
    if t != I8:
        yield one("DIV", [given(t, IMAGE), divisor], result(t), options("Div"))
    for kind in ["MINIMUM", "MAXIMUM"]:
        yield one(kind, [given(t, IMAGE), given(t, [6, 1])], result(t))
    yield one("PRELU", [given(t, IMAGE), given(t, [1, 1, 4], 0.004, -7, constant=True)], result(t, 0.037, -20))
    for kind in ["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH"]:
        yield one(kind, [given(t, [2000])], result(t, 0.031, -40))
    yield one("LEAKY_RELU", [given(t, [2000])], result(t, 0.031, -40), options("LeakyRelu", alpha=0.2))
    yield one("LOGISTIC", [given(t, [2000])], result(t, 1 / 256, -128))
    yield one("TANH", [given(t, [2000])], result(t, 1 / 128, 0))
    for axes, keep in [([1, 2], True), ([2, 1], False), ([-1], False), ([0, 2, 2], True)]:
        table = options("Reducer", keepDims=keep)
        for output in [result(t), result(t, 0.017, -11)]:
            yield one("MEAN", [given(t, IMAGE), ints(axes)], output, table)
        yield one("SUM", [given(t, IMAGE), ints(axes)], result(t, 0.37), table)
        for kind in ["REDUCE_MAX", "REDUCE_MIN"]:
            yield one(kind, [given(t, IMAGE), ints(axes)], result(t), table)
    yield one("ARG_MAX", [given(t, IMAGE), ints(-1)], result("int64"), options("ArgMax", outputType=4))
    yield one("ARG_MIN", [given(t, IMAGE), ints([1])], result("int32"), options("ArgMin", outputType=2))
    if t != U8:
        yield one("SQUARED_DIFFERENCE", [given(t, IMAGE), given(t, [4])], result(t, 0.5))
        yield one("ELU", [given(t, [2000])], result(t, 0.04))
        for approximate in [False, True]:
            yield one("GELU", [given(t, [2000])], result(t), options("Gelu", approximate=approximate))
    if t == F32:
        yield one("POW", [given(t, IMAGE), Tensor(F32, np.array(3, F32), constant=True)], result(t))
    if t != F32:
        yield one("DEQUANTIZE", [given(t, IMAGE)], result(F32))
        for source in [given(F32, IMAGE), given(U8, IMAGE, 0.031), given(I8, IMAGE), given(I8, IMAGE, 0.07, -9)]:
            yield one("QUANTIZE", [source], result(t))


def movement(t: str) -> Cases:
    def moved(kind: str, rest: list[Tensor], table: Any = None, shape: list[int] = IMAGE) -> list[Operator]:
        return one(kind, [given(t, shape), *rest], result(t), table)

    margins = ints([[0, 0], [1, 2], [3, 0], [0, 1]])
    yield moved("RESHAPE", [ints([4, -1])])
    yield moved("RESHAPE", [], options("Reshape", newShape=[-1, 7]))
    for dims in [[], [-2]]:
        yield moved("SQUEEZE", [], options("Squeeze", squeezeDims=dims), [1, 3, 1, 2])
    yield moved("EXPAND_DIMS", [ints(-1)])
    yield moved("TRANSPOSE", [ints([0, 3, 1, 2])])
    yield moved("PAD", [margins])
    yield moved("PADV2", [margins, given(t, [], constant=True)])
    for mode in [0, 1]:
        yield moved("MIRROR_PAD", [margins], options("MirrorPad", mode=mode))
    other = given(t, [2, 7, 6, 3], *((0.031, -20) if t == U8 else (0.05, 3)))
    yield moved("CONCATENATION", [other], options("Concatenation", axis=-1))
    yield moved("PACK", [given(t, IMAGE)], options("Pack", valuesCount=2, axis=-2))
    yield moved("SLICE", [ints([1, 2, 0, 1]), ints([1, -1, 3, 2])])
    slices: list[tuple[list[int], list[int], list[int], dict[str, int]]] = [
        ([0, 1, -1, 0], [2, 99, 0, 4], [1, 2, -2, 3], {}),
        ([1, 3, 3], [0, 0, 1], [1, 1, -1], {"beginMask": 4, "endMask": 2, "shrinkAxisMask": 1}),
        ([0, 0], [0, 0], [1, -1], {"ellipsisMask": 1, "beginMask": 2, "endMask": 2}),
        ([0, 0, 0, -1], [1, 0, 0, 0], [1, 1, 1, 1], {"newAxisMask": 2, "ellipsisMask": 4, "shrinkAxisMask": 8}),
        ([1, 2, 1, 0], [1, 3, 2, 4], [1, 1, 1, 1], {"offset": True}),
    ]
    for begin, end, strides, masks in slices:
        yield moved("STRIDED_SLICE", [ints(begin), ints(end), ints(strides)], options("StridedSlice", **masks))
    yield moved("REVERSE_V2", [ints([3])])
    yield moved("GATHER", [ints([[2, 0], [5, 2]])], options("Gather", axis=2))
    yield moved("TILE", [ints([1, 2, 1, 3])])
    yield moved("BROADCAST_TO", [ints([2, 3, 4])], shape=[3, 1])
    yield moved("SPACE_TO_DEPTH", [], options("SpaceToDepth", blockSize=2), [2, 4, 6, 3])
    yield moved("DEPTH_TO_SPACE", [], options("DepthToSpace", blockSize=2), [2, 3, 2, 8])
    yield moved("SPACE_TO_BATCH_ND", [ints([2, 3]), ints([[1, 0], [1, 2]])])
    yield moved("BATCH_TO_SPACE_ND", [ints([2, 3]), ints([[1, 0], [1, 2]])], shape=[12, 3, 2, 2])
    yield [Operator("SPLIT", [ints(2), given(t, IMAGE)], [result(t) for _ in range(3)], options("Split", numSplits=3))]
    table = options("SplitV", numSplits=3)
    yield [Operator("SPLIT_V", [given(t, IMAGE), ints([2, -1, 1]), ints(1)], [result(t) for _ in range(3)], table)]
    yield [Operator("UNPACK", [given(t, IMAGE)], [result(t) for _ in range(4)], options("Unpack", num=4, axis=-1))]


def floats_and_integers() -> Cases:
    for kind in ["FLOOR", "ABS", "EXP", "NEG", "SQUARE", "LOG_SOFTMAX"]:
        yield one(kind, [given(F32, IMAGE)], result(F32))
    for kind in ["SQRT", "RSQRT", "LOG"]:
        yield one(kind, [Tensor(F32, RANDOM.uniform(0.1, 9, IMAGE).astype(F32))], result(F32))
    yield one("ADD_N", [given(F32, IMAGE) for _ in range(3)], result(F32))
    table = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.75)
    yield one("LOCAL_RESPONSE_NORMALIZATION", [given(F32, [1, 2, 3, 9])], result(F32), table)
    inputs: list[Tensor | None] = [given(F32, IMAGE), given(F32, [5, 4]), given(F32, [5])]
    yield one("FULLY_CONNECTED", inputs, result(F32), options("FullyConnected", fusedActivationFunction=1))
    for source, target in [(U8, F32), (F32, "int32"), ("int64", F32), ("int32", "int64")]:
        yield one("CAST", [Tensor(source, given(source, IMAGE).values)], Tensor(target))
    narrow = Tensor("bfloat16", RANDOM.integers(0x3E00, 0x4100, [4]).astype("uint16"), constant=True)
    wide = result(F32)
    yield one("CAST", [narrow], wide) + one("ADD", [given(F32, IMAGE), wide], result(F32), options("Add"))
    yield one("MUL", [given("int32", IMAGE), given("int32", [4])], result("int32"), options("Mul"))
    filled = result(F32)
    yield one("FILL", [ints([6, 4]), given(F32, [], constant=True)], filled) + one(
        "ADD", [given(F32, IMAGE), filled], result(F32), options("Add")
    )
    for stored in [given("float16", [5, 3, 3, 4], constant=True), parameters(I8, [5, 3, 3, 4], 0)[0]]:
        weights = result(F32)
        inputs = [given(F32, IMAGE), weights, given(F32, [5], constant=True)]
        table = options("Conv2D", strideH=1, strideW=1)
        yield one("DEQUANTIZE", [stored], weights) + one("CONV_2D", inputs, result(F32), table)
    yield flatten()


def flatten() -> list[Operator]:
    """A reshape to a computed shape, as Keras writes one for an open batch."""
    x, (shape, batch, rest, count, target) = given(F32, IMAGE), (result("int32") for _ in range(5))
    x.signature = [-1, -1, -1, 4]
    return [
        *one("SHAPE", [x], shape, options("Shape", outType=2)),
        *one(
            "STRIDED_SLICE", [shape, ints([0]), ints([1]), ints([1])], batch, options("StridedSlice", shrinkAxisMask=1)
        ),
        *one("GATHER", [shape, ints([1, 2, 3])], rest, options("Gather")),
        *one("REDUCE_PROD", [rest, ints([0])], count, options("Reducer")),
        *one("PACK", [batch, count], target, options("Pack", valuesCount=2)),
        *one("RESHAPE", [x, target], result(F32)),
    ]


def dynamic_range() -> Cases:
    """Float layers with 8-bit weights. Each image and each row has a range of its own."""

    def weights(shape: list[int], axis: int | None = None) -> Tensor:
        tensor = given(I8, shape, 0.002, 0, constant=True)
        if axis is not None:
            tensor.scales, tensor.axis = RANDOM.uniform(0.001, 0.004, shape[axis]).tolist(), axis
        return tensor

    def bias(channels: int) -> Tensor:
        return given(F32, [channels], constant=True)

    unsigned = weights([5, 24])
    unsigned.dtype = U8
    yield one("FULLY_CONNECTED", [given(F32, [1, 24]), unsigned, bias(5)], result(F32), options("FullyConnected"))
    for asymmetric in [False, True]:
        for axis in [None, 0]:
            dense = options(
                "FullyConnected", asymmetricQuantizeInputs=asymmetric, keepNumDims=True, fusedActivationFunction=1
            )
            yield one("FULLY_CONNECTED", [given(F32, [2, 3, 24]), weights([5, 24], axis), bias(5)], result(F32), dense)
        for shape, adjoint in [([8, 5], False), ([5, 8], True), ([2, 8, 5], False)]:
            product = options("BatchMatMul", asymmetricQuantizeInputs=asymmetric, adjY=adjoint)
            yield one("BATCH_MATMUL", [given(F32, [2, 3, 8]), weights(shape)], result(F32), product)
    window = {"strideH": 2, "strideW": 1, "fusedActivationFunction": 3}
    for filters in [weights([6, 3, 3, 4]), weights([6, 3, 3, 4], 0), weights([6, 3, 3, 2], 0)]:
        yield one("CONV_2D", [given(F32, [2, 5, 6, 4]), filters, bias(6)], result(F32), options("Conv2D", **window))
    depthwise = options("DepthwiseConv2D", depthMultiplier=2, **window)
    yield one(
        "DEPTHWISE_CONV_2D", [given(F32, [2, 5, 6, 4]), weights([1, 3, 3, 8], 3), bias(8)], result(F32), depthwise
    )


def unanswered() -> dict[str, bytes]:
    """Files for tests of options and refusals."""
    a, b, c = (result(F32) for _ in range(3))
    a.declared = b.declared = c.declared = IMAGE
    wide = Tensor("int16", declared=IMAGE)
    refused = [
        *one("SIN", [given(F32, IMAGE)], a),
        *one("RELU", [a], b),
        *one("CUSTOM Mystery", [b], c),
        *one("CAST", [c], wide),
        *one("ABS", [wide], Tensor("int16")),
    ]
    x = given(F32, [1, 4])
    x.signature = [-1, 4]
    return {
        "refused": pack(model_of(refused)),
        "open_shape": pack(model_of(flatten())),
        "fixed_reshape": pack(model_of(one("RESHAPE", [x, ints([1, 2, 2])], result(F32)))),
        "two_subgraphs": pack(model_of(*(one(kind, [given(F32, [3])], result(F32)) for kind in ["RELU", "TANH"]))),
    }


def main() -> None:
    folder = Path(sys.argv[1])
    cases = [case for group in (layers, arithmetic, movement) for t in (F32, U8, I8) for case in group(t)]
    answers = []
    for number, operators in enumerate([*cases, *floats_and_integers(), *dynamic_range()]):
        inputs = [tensor.values for tensor in ports(operators)[0] if tensor.values is not None]
        kind, dtype = operators[-1].kind, operators[-1].outputs[0].dtype
        name = f"{number}_{kind}_{dtype}.tflite"
        model = model_of(operators)
        if number % 3 == 1:
            for code in model.operatorCodes:
                code.builtinCode *= code.builtinCode >= 127  # As files from before the wide field have it.
        data = pack_with_trailing_data(model) if number % 7 == 2 else pack(model)
        (folder / name).write_bytes(data)
        # The reference kernel's window is one channel short of TensorFlow's and of LiteRT's default kernel's.
        outputs = run_builtin(data, inputs, reference=kind != "LOCAL_RESPONSE_NORMALIZATION")
        answers.append(
            {
                "file": name,
                "steps": int(kind in ONE_STEP),
                "inputs": [list(values.tobytes()) for values in inputs],
                "outputs": [{"shape": values.shape, "bytes": list(values.tobytes())} for values in outputs],
            }
        )
    (folder / "cases.json").write_text(json.dumps(answers))
    for name, data in unanswered().items():
        (folder / f"{name}.tflite").write_bytes(data)


if __name__ == "__main__":
    main()
