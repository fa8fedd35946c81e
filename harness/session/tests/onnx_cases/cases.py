"""Write ONNX models with inputs and expected outputs, and `cases.json`, which lists them.

    python cases.py node|runtime FOLDER

`node` gives ONNX's own node cases. `runtime` gives models that ONNX Runtime has run: see `runtime_cases.py`.
"""

import json
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from runtime_cases import Case, runtime_cases

# Every input of these is data. Of any other operator only the first is: the rest are weights, shapes or settings.
ALL_DATA = {"Add", "Sub", "Mul", "Div", "Min", "Max", "Sum", "Mean", "PRelu", "MatMul", "Einsum", "Concat"}
# These only ever compute shapes.
NO_DATA = {"ConstantOfShape", "Range", "ReduceProd", "Mod", "Equal", "Less", "Greater", "Where"}
# And these position encodings and masks.
NO_DATA |= {"LessOrEqual", "GreaterOrEqual", "And", "Or", "Xor", "Not", "IsNaN", "Round", "Sign", "CumSum", "Trilu"}
NO_DATA |= {"Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"}
NO_DATA |= {"GatherElements", "ScatterND"}
# What ONNX's own test runner allows an answer that was computed in bfloat16.
BFLOAT16_RTOL = 2**-6
HELD_AS = {"float16": "float32", "bfloat16": "float32", "float64": "float32", "bool": "uint8"}


def as_array(value: object) -> object:
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def node_cases() -> Iterator[Case]:
    """Leaves out the expansions of functions, opsets before 7, and cases on sequences."""
    for case in collect_testcases(None):
        if case.model is None or not case.data_sets or "_expanded" in case.name:
            continue
        if any(opset.domain == "" and opset.version < 7 for opset in case.model.opset_import):
            continue
        inputs, outputs = (
            [np.asarray(a) for v in values if isinstance(a := as_array(v), np.ndarray)] for values in case.data_sets[0]
        )
        graph = case.model.graph
        if (len(inputs), len(outputs)) != (len(graph.input), len(graph.output)):
            continue
        operator = graph.node[-1].op_type
        live = len(inputs) if operator in ALL_DATA else 0 if operator in NO_DATA else 1
        for info, value in list(zip(graph.input, inputs, strict=True))[live:]:
            graph.initializer.append(numpy_helper.from_array(value, info.name))
        is_bfloat16 = any(output.dtype.name == "bfloat16" for output in outputs)
        rtol = max(case.rtol, BFLOAT16_RTOL) if is_bfloat16 else case.rtol
        yield Case(case.name, case.model, inputs[:live], outputs, rtol=rtol, atol=case.atol)


def main(group: str, folder: Path) -> None:
    blob = bytearray()

    def span(data: bytes) -> dict[str, int]:
        blob.extend(data)
        return {"start": len(blob) - len(data), "end": len(blob)}

    def tensor(array: np.ndarray) -> dict[str, Any]:
        dtype = HELD_AS.get(array.dtype.name, array.dtype.name)
        held = array.astype(dtype) if dtype != array.dtype.name else array
        return {"dtype": dtype, "shape": array.shape, "bytes": span(held.tobytes())}

    cases = [
        {
            "name": case.name,
            "model": span(case.model.SerializeToString()),
            "inputs": [tensor(array) for array in case.inputs],
            "outputs": [tensor(array) for array in case.outputs],
            "rtol": case.rtol,
            "atol": case.atol,
            "integer": case.integer,
            "dynamic": case.dynamic,
        }
        for case in (node_cases() if group == "node" else runtime_cases())
    ]
    (folder / "cases.bin").write_bytes(blob)
    (folder / "cases.json").write_text(json.dumps(cases))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1], Path(sys.argv[2]))
