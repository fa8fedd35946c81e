"""Writes small models whose answers are hard to judge into a folder, with the images that one of them needs."""

import logging
import os
import sys
from itertools import product
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser
from onnxruntime import quantization
from PIL import Image
from tflite_builder import Operator, Tensor, ints, model_of, options, pack

RANDOM = np.random.default_rng(3)
IMAGE = (1, 3, 48, 48)


def model(signature, body, constants):
    parsed = parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {signature} {{ {body} }}')
    parsed.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    for node in parsed.graph.node:
        node.name = node.output[0]
    return parsed


def classifier(dtype="float32", empty_filter=False):
    """A residual block as in a ResNet, then a gated one as in MobileNet v3."""
    shapes = {"stem": (32, 3, 3, 3), "inner": (32, 32, 3, 3), "deep": (32, 1, 3, 3), "gate": (32, 32, 1, 1)}
    constants = {}
    for name, shape in (shapes | {"head": (20, 32)}).items():
        constants[f"{name}_w"] = RANDOM.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape)
        constants[f"{name}_b"] = RANDOM.normal(0, 0.2, shape[0])
    if empty_filter:
        constants["inner_w"][:2] *= 1e-6
        constants["inner_b"][:2] = [0.7, -0.7]
    body = """
        stem = Conv<pads = [1, 1, 1, 1]>(x, stem_w, stem_b)
        a = Relu(stem)
        inner = Conv<pads = [1, 1, 1, 1]>(a, inner_w, inner_b)
        b = Add(inner, a)
        deep = Conv<group = 32, strides = [2, 2]>(b, deep_w, deep_b)
        c = HardSwish(deep)
        d = GlobalAveragePool(c)
        gate = Conv(d, gate_w, gate_b)
        e = HardSigmoid(gate)
        f = Mul(c, e)
        g = GlobalAveragePool(f)
        h = Flatten(g)
        y = Gemm<transB = 1>(h, head_w, head_b)"""
    kind = "float" if dtype == "float32" else dtype
    constants = {name: value.astype(dtype) for name, value in constants.items()}
    return model(f"({kind}{list(IMAGE)} x) => ({kind}[1, 20] y)", body, constants)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = ({"x": RANDOM.uniform(-2.5, 2.5, IMAGE).astype("f4")} for _ in range(3))

    def get_next(self):
        return next(self.feeds, None)


def write_quantized():
    forms = {"qdq": quantization.QuantFormat.QDQ, "operator": quantization.QuantFormat.QOperator}
    for (name, form), scales in product(forms.items(), ["tensor", "channel"]):
        settings = {"quant_format": form, "per_channel": scales == "channel"}
        quantization.quantize_static(classifier(), f"{name}_{scales}.onnx", Calibration(), **settings)
    quantization.quantize_static(classifier(), "float_stem.onnx", Calibration(), nodes_to_exclude=["stem"])
    quantization.quantize_static(classifier(empty_filter=True), "large_bias.onnx", Calibration(), per_channel=True)
    # Without the last quantizing step, the layer before it has no integer form.
    unfinished = {"OpTypesToExcludeOutputQuantization": ["Gemm"]}
    quantization.quantize_static(classifier(), "float_head.onnx", Calibration(), extra_options=unfinished)


def write_dynamic():
    """The first has a range for each image, and the second one for the whole batch."""
    source = classifier()
    quantization.quantize_dynamic(source, "dynamic.onnx", per_channel=True)
    source = classifier()
    for port in [source.graph.input[0], source.graph.output[0]]:
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    quantization.quantize_dynamic(source, "dynamic_batch.onnx", weight_type=quantization.QuantType.QUInt8)


def write_pools():
    """Averages of bytes at a scale that no float holds exactly. The files' names give the output's quantization."""
    pools = {
        "global": "GlobalAveragePool(real)",
        "2x7": "AveragePool<kernel_shape = [2, 7]>(real)",
        "2x1": "AveragePool<kernel_shape = [2, 1]>(real)",
    }
    for (name, pool), (factor, zero) in product(pools.items(), [(1, 3), (1, 4), (2, 3)]):
        constants = {"s": np.float32(0.1), "z": np.uint8(3), "t": np.float32(0.1) * factor, "u": np.uint8(zero)}
        body = f"real = DequantizeLinear(x, s, z) mean = {pool} y = QuantizeLinear(mean, t, u)"
        constants = {name: np.asarray(value) for name, value in constants.items()}
        signature = "(uint8[1, 2048, 2, 7] x) => (uint8[1, 2048, 1, columns] y)"
        onnx.save(model(signature, body, constants), f"pool_{name}_{factor}_{zero}.onnx")


def write_half_tflite():
    """Scores each colour by its mean, between casts from and to float16."""
    image = Tensor("float16", np.zeros((1, 8, 8, 3), "float16"))
    floats = Tensor("float32", declared=[1, 8, 8, 3])
    means = Tensor("float32", declared=[1, 3])
    operators = [
        Operator("CAST", [image], [floats]),
        Operator("MEAN", [floats, ints([1, 2])], [means], options("Reducer")),
        Operator("CAST", [means], [Tensor("float16", declared=[1, 3])]),
    ]
    Path("half.tflite").write_bytes(pack(model_of(operators)))
    Image.new("RGB", (8, 8), (20, 250, 130)).save("green.png")


def write_late_overflow():
    """The logarithm of each colour's mean, which is not finite from the seventh image on."""
    body = "mean = ReduceMean<axes = [2, 3], keepdims = 0>(x) y = Log(mean)"
    onnx.save(model("(float[1, 3, 8, 8] x) => (float[1, 3] y)", body, {}), "logarithm.onnx")
    os.makedirs("fading", exist_ok=True)
    for index in range(9):
        Image.new("RGB", (8, 8), (200, 100, max(0, 60 - 10 * index))).save(f"fading/{index}.png")


def main():
    logging.disable(logging.WARNING)
    os.makedirs(sys.argv[1], exist_ok=True)
    os.chdir(sys.argv[1])
    onnx.save(classifier("float16"), "half.onnx")
    write_quantized()
    write_dynamic()
    write_pools()
    write_half_tflite()
    write_late_overflow()


if __name__ == "__main__":
    main()
