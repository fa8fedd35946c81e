"""What timm, transformers and torchvision know about their models."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import torch

from .preprocessing import Preprocessing
from .transforms import preprocessing_of


def preprocessing(model: Any, transform: Any, given: Preprocessing) -> Preprocessing:
    """Each part from the user's keywords, else from the transform, else from the model."""
    if _is_torchvision_weights(transform):
        transform = transform.transforms()
    # A processor that icbench cannot follow is no obstacle once the keywords replace it.
    if transform is None and not (given.mean and given.std and given.crop):
        transform = _image_processor(model)
    own = _from_timm(model).over(_from_layers(model))
    if transform is None:
        return given.over(own)
    return preprocessing_of(transform, given).over(own)


def class_names(model: Any, transform: Any, classes: int) -> Any:
    """A sequence, a mapping from indices, or None. Names that were left behind by a new head do not count."""
    if _is_torchvision_weights(transform):
        names = transform.meta.get("categories")
    elif hasattr(model, "pretrained_cfg"):
        names = model.pretrained_cfg.get("label_names") or _imagenet_names(model)
    else:
        names = getattr(getattr(model, "config", None), "id2label", None)
    if isinstance(names, Mapping) and all(name == f"LABEL_{index}" for index, name in names.items()):
        return None
    return names if names and len(names) == classes else None


def _is_torchvision_weights(transform: Any) -> bool:
    return hasattr(transform, "meta") and callable(getattr(transform, "transforms", None))


def _from_timm(model: Any) -> Preprocessing:
    if not hasattr(model, "pretrained_cfg"):
        return Preprocessing()
    from timm.data import resolve_model_data_config

    config = resolve_model_data_config(model)
    return Preprocessing.of(
        # `create_model(img_size=...)` leaves the configuration as it was.
        resolution=getattr(getattr(model, "patch_embed", None), "img_size", None) or config["input_size"][1:],
        mean=config["mean"],
        std=config["std"],
        crop=config["crop_pct"],
        crop_mode=config["crop_mode"],
        interpolation=config["interpolation"],
    )


def _from_layers(model: Any) -> Preprocessing:
    first = next((layer for layer in model.modules() if isinstance(layer, torch.nn.Conv2d)), None)
    # transformers keeps it in the configuration, and torchvision's transformers in the model.
    size = getattr(getattr(model, "config", model), "image_size", None)
    is_size = isinstance(size, int) or (isinstance(size, list | tuple) and len(size) == 2)
    channels = 1 if first is not None and first.in_channels == 1 else 3
    return Preprocessing.of(resolution=size if is_size else None, mean=None, std=None, channels=channels)


def _image_processor(model: Any) -> Any:
    """The one that was saved with a model of transformers, if any was."""
    if getattr(model, "name_or_path", None):
        from transformers import AutoImageProcessor

        with suppress(OSError, ValueError):
            revision = getattr(model.config, "_commit_hash", None)
            return AutoImageProcessor.from_pretrained(model.name_or_path, revision=revision, trust_remote_code=False)
    return None


def _imagenet_names(model: Any) -> list[str] | None:
    from timm.data import ImageNetInfo, infer_imagenet_subset

    if subset := infer_imagenet_subset(model):
        info = ImageNetInfo(subset)
        return [f"{synset} {info.label_name_to_description(synset)}" for synset in info.label_names()]
    return None
