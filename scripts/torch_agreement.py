"""Count the photographs on which a model from `icbench.export_torch` gives PyTorch's class, with no flag.

    python scripts/torch_agreement.py PHOTOGRAPHS timm/edgenext_xx_small.in1k microsoft/resnet-50

It needs icbench[torch], timm and transformers, and fails if fewer than 99% agree for any model.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from PIL import Image

import icbench


def from_hub(name: str) -> tuple[Any, Callable[[Image.Image], Any]]:
    """The model, and its scores for an image as its own library computes them."""
    if name.startswith("timm/"):
        import timm

        model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        return model, lambda image: model(transform(image)[None])
    import transformers

    model = transformers.AutoModelForImageClassification.from_pretrained(name).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    return model, lambda image: model(**processor(image, return_tensors="pt")).logits


def agrees(name: str, photographs: Path) -> bool:
    model, scores = from_hub(name)
    with tempfile.TemporaryDirectory() as scratch:
        file = icbench.export_torch(model, Path(scratch, "model.onnx"))
        result = icbench.run(model=file, dataset=photographs, output="-")
    same = 0
    for prediction in result["predictions"]:
        with Image.open(photographs / prediction["image"]) as image, torch.no_grad():
            same += scores(image.convert("RGB")).argmax().item() == prediction["top5"][0]["class"]
    count = len(result["predictions"])
    print(f"{name}: {same} of {count}; {result['config']['preprocess']}; {result['config']['normalize']}", flush=True)
    return same >= 0.99 * count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photographs", type=Path, help="a folder")
    parser.add_argument("models", nargs="+", help="names on the Hugging Face hub")
    arguments = parser.parse_args()
    verdicts = [agrees(name, arguments.photographs) for name in arguments.models]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
