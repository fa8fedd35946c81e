"""Check each `.onnx` file given, run it with ONNX Runtime on `NAME.input`, and write `NAME.output`, as raw floats."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

for path in map(Path, sys.argv[1:]):
    onnx.checker.check_model(path, full_check=True)
    session = ort.InferenceSession(path)
    (port,) = session.get_inputs()
    image = np.fromfile(path.with_suffix(".input"), "f4").reshape(port.shape)
    session.run(None, {port.name: image})[0].tofile(path.with_suffix(".output"))
