"""Writes small .tflite files for the tests of execute-network and nn-driver into a folder."""

import sys
from pathlib import Path

import numpy as np
from tflite_builder import Operator, Tensor, ints, model_of, pack


def floats() -> Tensor:
    return Tensor("float32", declared=[1, 4])


def fed() -> Tensor:
    return Tensor("float32", np.zeros((1, 4), "float32"))


def echo(dtype: str, scale: float, zero: int) -> Operator:
    """Gives back four quantized values."""
    given = Tensor(dtype, np.zeros((1, 4), dtype), scales=[scale], zero=zero)
    return Operator("RESHAPE", [given, ints([4])], [Tensor(dtype, scales=[scale], zero=zero, declared=[4])])


def sine() -> list[Operator]:
    """icbench lacks the operator in the middle."""
    positive, waves = floats(), floats()
    return [
        Operator("RELU", [fed()], [positive]),
        Operator("SIN", [positive], [waves]),
        Operator("LOGISTIC", [waves], [floats()]),
    ]


def main() -> None:
    models = {
        "quantized": model_of([echo("uint8", 0.5, 128), echo("int8", 0.25, -1)]),
        "subgraphs": model_of([Operator("RELU", [fed()], [floats()])], [Operator("ABS", [fed()], [floats()])]),
        "sine": model_of(sine()),
    }
    for name, model in models.items():
        (Path(sys.argv[1]) / f"{name}.tflite").write_bytes(pack(model))


if __name__ == "__main__":
    main()
