"""Writes classifiers with a sine, which icbench lacks, into a folder, with an image and its scores from NumPy."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image
from tflite_builder import RANDOM, Operator, Tensor, ints, model_of, options, pack

SIDE, CLASSES = 8, 10
PIXELS = RANDOM.integers(0, 256, (SIDE, SIDE, 3), np.uint8)
WEIGHTS = RANDOM.normal(0, 1, (CLASSES, 3)).astype("float32")


def tflite():
    def constant(values):
        return Tensor("float32", values, constant=True)

    image = Tensor("float32", np.zeros((1, SIDE, SIDE, 3), "float32"))
    mixed, waves, bounded = (Tensor("float32", declared=[1, SIDE, SIDE, CLASSES]) for _ in range(3))
    means, scores = (Tensor("float32", declared=[1, CLASSES]) for _ in range(2))
    convolution = [image, constant(WEIGHTS[:, None, None]), constant(np.zeros(CLASSES, "float32"))]
    operators = [
        Operator("CONV_2D", convolution, [mixed], options("Conv2D", strideW=1, strideH=1)),
        Operator("SIN", [mixed], [waves]),
        Operator("RELU", [waves], [bounded]),
        Operator("MEAN", [bounded, ints([1, 2])], [means], options("Reducer")),
        Operator("SOFTMAX", [means], [scores], options("Softmax", beta=1.0)),
    ]
    return pack(model_of(operators))


def onnx_model():
    nodes = [
        helper.make_node("Conv", ["image", "weights"], ["mixed"]),
        helper.make_node("Sin", ["mixed"], ["waves"]),
        helper.make_node("Relu", ["waves"], ["bounded"]),
        helper.make_node("ReduceMean", ["bounded"], ["means"], axes=[2, 3], keepdims=0),
        helper.make_node("Softmax", ["means"], ["scores"]),
    ]
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 3, SIDE, SIDE])
    scores = helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, ["batch", CLASSES])
    weights = numpy_helper.from_array(WEIGHTS[:, :, None, None], "weights")
    graph = helper.make_graph(nodes, "sine", [image], [scores], [weights])
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def main():
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sine.tflite").write_bytes(tflite())
    (folder / "sine.onnx").write_bytes(onnx_model())
    Image.fromarray(PIXELS).save(folder / "image.png")
    powers = np.exp(np.sin(PIXELS / 255 @ WEIGHTS.T).clip(0).mean((0, 1)))
    (folder / "scores.json").write_text(json.dumps(list(powers / powers.sum())))


if __name__ == "__main__":
    main()
