"""Checks the delegate in LiteRT's Python interpreter: delegate.py LIBRARY CHECK [ARGUMENT...]."""

import ctypes
import sys
from pathlib import Path

import numpy as np
import tflite_cases as cases
from ai_edge_litert.interpreter import Interpreter, load_delegate
from litert import run, run_builtin
from tflite_builder import RANDOM, model_of, pack, ports

LIBRARY = sys.argv[1]


def assert_close(actual, expected, steps, what):
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape, f"{what}: {ours.shape} is not {theirs.shape}"
        bound = 1e-4 * np.abs(theirs).max(initial=1e-6) if ours.dtype == np.float32 else steps
        error = np.abs(ours.astype(float) - theirs).max(initial=0)
        assert error <= bound, f"{what} is off by {error}"


def noise(details):
    pixels = RANDOM.integers(0, 256, details["shape"])
    return (pixels / 127.5 - 1 if details["dtype"] == np.float32 else pixels).astype(details["dtype"])


def models(options, *paths):
    delegate = load_delegate(LIBRARY, dict(pair.split("=") for pair in options.split(",")))
    for path in paths:
        interpreter = Interpreter(path, experimental_delegates=[delegate])
        for _ in range(2):
            inputs = [noise(details) for details in interpreter.get_input_details()]
            assert_close(run(interpreter, inputs), run_builtin(Path(path).read_bytes(), inputs, True), 1, path)


def operators():
    """Each operator's parameters come from the interpreter's C structs here, and not from the file."""
    delegate = load_delegate(LIBRARY, {"tuning": "none", "threads": 1})
    groups = (cases.layers, cases.arithmetic, cases.movement)
    typed = [case for group in groups for dtype in (cases.F32, cases.U8, cases.I8) for case in group(dtype)]
    for number, case in enumerate([*typed, *cases.floats_and_integers()]):
        model, kind = pack(model_of(case)), case[-1].kind
        inputs = [tensor.values for tensor in ports(case)[0]]
        expected = run_builtin(model, inputs, reference=kind != "LOCAL_RESPONSE_NORMALIZATION")
        actual = run(Interpreter(model_content=model, experimental_delegates=[delegate]), inputs)
        assert_close(actual, expected, int(kind in cases.ONE_STEP), f"case {number}, {kind}")


def resized(path):
    ours = Interpreter(path, experimental_delegates=[load_delegate(LIBRARY, {"tuning": "none"})])
    theirs = Interpreter(path)
    for batch in (1, 3, 2):
        for interpreter in (ours, theirs):
            details = interpreter.get_input_details()[0]
            interpreter.resize_tensor_input(details["index"], [batch, *details["shape"][1:]])
        inputs = [noise(ours.get_input_details()[0])]
        assert_close(run(ours, inputs), run(theirs, inputs), 0, f"a batch of {batch}")


def unresizable(path):
    ours = Interpreter(path, experimental_delegates=[load_delegate(LIBRARY, {"tuning": "none"})])
    ours.resize_tensor_input(ours.get_input_details()[0]["index"], [3, 128, 128, 3])
    try:
        ours.allocate_tensors()
    except RuntimeError as error:
        assert "cannot take inputs of [[3, 128, 128, 3]]" in str(error), error
    else:
        raise AssertionError("the batch was accepted")


def options():
    """After each failure, Python destroys a null delegate."""
    for given, words in [
        ({"thread": 2}, "no option `thread`: they are backend, "),
        ({"threads": "many"}, "threads"),
        ({"backend": "litert"}, "icbench's own back ends"),
        ({"backend": "gpu", "device": "no-such-adapter"}, "adapter"),
    ]:
        try:
            load_delegate(LIBRARY, given)
        except ValueError as error:
            assert words in str(error), error
        else:
            raise AssertionError(f"{given} were accepted")
    load_delegate(LIBRARY, {"fast_math": True, "--tuning": "None"})
    load_delegate(LIBRARY)

    # Python passes the count as an `int`, so the upper half of its register may hold anything.
    library = ctypes.CDLL(LIBRARY)
    library.tflite_plugin_create_delegate.restype = ctypes.c_void_p
    keys, values = ((ctypes.c_char_p * 1)(text) for text in (b"threads", b"1"))
    delegate = library.tflite_plugin_create_delegate(keys, values, ctypes.c_size_t(0xBAD << 32 | 1), None)
    assert delegate
    library.tflite_plugin_destroy_delegate(ctypes.c_void_p(delegate))


if __name__ == "__main__":
    {check.__name__: check for check in (models, operators, resized, unresizable, options)}[sys.argv[2]](*sys.argv[3:])
