"""The user's model as a function from images to scores."""

import copy
from collections.abc import Mapping
from typing import Any

import torch

from .._errors import UsageError
from .preprocessing import Preprocessing


class Classifier(torch.nn.Module):  # type: ignore[misc]
    """A private copy of a model, whose one output is a row of scores for each image."""

    def __init__(self, model: Any, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.window = preprocessing.window
        is_repeated = preprocessing.is_grey() and preprocessing.channels == 3
        self.colours = _grey_to_colours(preprocessing) if is_repeated else torch.nn.Identity()
        self.model = _copy(model)
        self.cpu().float().eval()

    def forward(self, images: Any) -> Any:
        if window := self.window:
            images = images[:, :, window.top : window.top + window.height, window.left : window.left + window.width]
        output = self.model(self.colours(images))
        if isinstance(output, Mapping):
            output = output["logits"] if "logits" in output else list(output.values())
        if isinstance(output, list | tuple) and output:
            output = output[0]
        if not isinstance(output, torch.Tensor) or not output.is_floating_point():
            raise UsageError("the model is no classifier: it does not return a tensor of scores")
        if any(side != 1 for side in output.shape[2:]):
            raise UsageError(f"the model is no classifier: its output has the shape {tuple(output.shape)}")
        return output if output.ndim == 2 else output.reshape(images.shape[0], -1)


def unwrapped(model: Any) -> Any:
    """The model inside `torch.compile` and data-parallel wrappers."""
    if not isinstance(model, torch.nn.Module):
        raise UsageError(f"the model is of type {type(model).__name__}, and not a torch.nn.Module")
    if isinstance(model, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return unwrapped(model.module)
    return unwrapped(model._orig_mod) if hasattr(model, "_orig_mod") else model


def _grey_to_colours(preprocessing: Preprocessing) -> Any:
    """From grey that is normalised as red, to three channels with a mean and deviation each."""
    assert preprocessing.mean and preprocessing.std
    mean = torch.tensor(preprocessing.mean)
    std = torch.tensor(preprocessing.std)
    # Every back end and runtime has a convolution.
    layer = torch.nn.Conv2d(1, 3, 1)
    layer.weight.data = (std[0] / std)[preprocessing.order()].reshape(3, 1, 1, 1)
    layer.bias.data = ((mean[0] - mean) / std)[preprocessing.order()]
    return layer


def _copy(model: Any) -> Any:
    """Tensors go straight to the CPU, and without the history that would keep `deepcopy` from copying them."""
    copies = {}
    for module in model.modules():
        for tensor in [*module.parameters(recurse=False), *module.buffers(recurse=False), *vars(module).values()]:
            if isinstance(tensor, torch.Tensor):
                data = tensor.detach().to("cpu", copy=True)
                is_parameter = isinstance(tensor, torch.nn.Parameter)
                copies[id(tensor)] = torch.nn.Parameter(data, requires_grad=False) if is_parameter else data
    return copy.deepcopy(model, copies)
