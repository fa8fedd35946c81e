"""From PyTorch to one ONNX file."""

import json
import warnings
from pathlib import Path
from typing import Any

import onnx
import onnxscript  # noqa: F401  PyTorch would miss it only when the work is half done.
import torch

from .._errors import RunError

#: The oldest that PyTorch writes without converting.
OPSET = 18


def write_onnx(classifier: Any, images: Any, stated: dict[str, Any], path: Path) -> None:
    """With an open batch size. The exporter would fix it if `images` were a batch of one."""
    try:
        with warnings.catch_warnings(), torch.no_grad():
            # The exporter warns of PyTorch's own internals.
            warnings.simplefilter("ignore")
            program = torch.onnx.export(
                classifier,
                (images,),
                input_names=["images"],
                output_names=["scores"],
                opset_version=OPSET,
                dynamic_shapes=[{0: torch.export.Dim("batch")}],
                verbose=False,
            )
        model = program.model_proto
        _drop_stack_traces(model.graph)
        model.metadata_props.add(key="icbench", value=json.dumps(stated))
        contents = model.SerializeToString()
    except Exception as cause:
        raise RunError(f"PyTorch cannot write the model as ONNX: {cause}") from cause
    path.write_bytes(contents)


def _drop_stack_traces(graph: onnx.GraphProto) -> None:
    """They hold the user's paths and source lines."""
    del graph.metadata_props[:]
    for node in graph.node:
        del node.metadata_props[:]
