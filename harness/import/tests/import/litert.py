"""Runs .tflite files in LiteRT.

As a program: for each file named, reads FILE.in as its input, writes its output to FILE.out, and prints whether
XNNPACK took the whole model.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

Array = NDArray[Any]


def run(interpreter: Any, inputs: list[Array]) -> list[Array]:
    interpreter.allocate_tensors()
    for details, values in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], values.reshape(details["shape"]))
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def run_builtin(model: bytes, inputs: list[Array], reference: bool) -> list[Array]:
    """Runs LiteRT's own kernels: the reference ones, or the optimized ones."""
    resolver = OpResolverType.BUILTIN_REF if reference else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return run(Interpreter(model_content=model, experimental_op_resolver_type=resolver), inputs)


def main() -> None:
    for path in sys.argv[1:]:
        interpreter = Interpreter(model_path=path)
        Path(f"{path}.out").write_bytes(run(interpreter, [np.fromfile(f"{path}.in", np.float32)])[0].tobytes())
        partitions = [node for node in interpreter._get_ops_details() if node["op_name"] == "DELEGATE"]
        ports = [details["index"] for details in interpreter.get_input_details() + interpreter.get_output_details()]
        whole = len(partitions) == 1 and set(ports) <= {*partitions[0]["inputs"], *partitions[0]["outputs"]}
        print("delegated" if whole else f"split: {path}")


if __name__ == "__main__":
    main()
