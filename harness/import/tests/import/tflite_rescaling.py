"""Writes into a folder the forms that TensorFlow's converter gives a division of pixels by 255."""

import sys
from pathlib import Path

import numpy as np
from tflite_builder import Operator, Tensor, given, model_of, pack, result

SHAPE = [1, 4, 4, 3]


def quantized(pixels: Tensor) -> list[Operator]:
    signed = result("int8", 1.0, -128)
    factor = Tensor("int8", np.array(127, "int8"), constant=True, scales=[1 / 255 / 255], zero=-128)
    return [
        Operator("QUANTIZE", [pixels], [signed]),
        Operator("MUL", [signed, factor], [result("int8", 1 / 255, -128)]),
    ]


FACTOR = Tensor("float32", np.array(1 / 255, "float32"), constant=True)
MODELS = {
    "float": [Operator("MUL", [FACTOR, given("float32", SHAPE)], [result("float32")])],
    "float_input": quantized(given("float32", SHAPE)),
    "uint8_input": quantized(given("uint8", SHAPE, 1.0, -128)),
}
for name, operators in MODELS.items():
    Path(sys.argv[1], f"{name}.tflite").write_bytes(pack(model_of(operators)))
