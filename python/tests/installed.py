"""Tests of an installed wheel with its extras `litert` and `onnxruntime`. scripts/check-wheel runs them."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, load_delegate

import icbench


def test_the_module_is_the_installed_one_and_is_typed():
    package = Path(icbench.__file__).parent
    assert package.is_relative_to(sys.prefix)
    assert (package / "py.typed").exists()


@pytest.mark.parametrize("backend", [None, "onnxruntime"])
def test_the_main_job_has_checked_answers(backend):
    result = icbench.run(backend=backend, duration=0)
    assert (result["status"], result["verification"]["status"]) == ("complete", "passed")
    assert result["device"]["backend"] == (backend or "cpu")
    assert result["tool"]["version"] == version("icbench")
    assert [row["key"] for row in icbench.load()] == [result["key"]]


def test_a_runtime_is_the_one_of_this_environment(tiny):
    assert icbench.run(backend="litert", **tiny)["device"]["driver"] == version("ai-edge-litert")


def test_the_delegate_gives_litert_s_answers(capfd):
    export = ["export-model", "--multiplier=0.25", "--resolution=32", "--output=model.tflite"]
    subprocess.run([Path(sys.prefix, "bin/icbench"), *export], check=True)

    def scores(delegates):
        interpreter = Interpreter("model.tflite", experimental_delegates=delegates)
        interpreter.allocate_tensors()
        image = np.random.default_rng(0).random((1, 32, 32, 3), np.float32)
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image)
        interpreter.invoke()
        return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])

    delegated = scores([load_delegate(icbench.delegate_path(), {"tuning": "none"})])
    assert "icbench's cpu back end runs" in capfd.readouterr().err
    np.testing.assert_allclose(delegated, scores([]), rtol=1e-3, atol=1e-7)


def test_export_torch_says_what_to_install():
    with pytest.raises(ModuleNotFoundError, match=r"icbench\[torch\]"):
        icbench.export_torch(object(), "model.onnx")
