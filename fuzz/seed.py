"""Fills fuzz/corpus with the tiny models that the tests generate. It needs the packages of scripts/requirements.txt."""

import hashlib
import io
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parent.parent
# A mutation of a large file mostly changes a weight.
MAX_BYTES = 4096
MODEL_FORMATS = ["tflite", "onnx", "onnx_text", "armnn"]
TEXTS = [
    "a.jpg 2\ncafé, au lait.JPEG 0\nsub/c d.png class 1\n",
    '\ufeffsep=;\r\nTitle;;\r\nlabel;file;note\r\n1,0;"café, au lait.JPEG";x\r\n2;sub\\1.png;\r\n',
    '# remark\nimage,class name,split\n/data/a.jpg,"class 0",val\n1|2\t3\n',
    "background\ncat\nsea lion\ndog\n",
    'index,wnid,name\n1,n01440764,"tench, Tinca tinca"\n0,n01443537,\n2,n00000001,x\n',
    "1: cat\n2: dog\n3: bird\n",
]


def store(target: str, seeds: Iterable[bytes]) -> None:
    folder = ROOT / f"fuzz/corpus/fuzz_{target}"
    folder.mkdir(parents=True, exist_ok=True)
    small = {seed for seed in seeds if len(seed) <= MAX_BYTES}
    for seed in small:
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    print(f"{target}: {len(small)} seeds")


def store_models(kind: str, models: Iterable[bytes]) -> None:
    store("model", (bytes([MODEL_FORMATS.index(kind)]) + model for model in models))


def generate(script: str, *arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-B", ROOT / script, *arguments], check=True)


def onnx_models(scratch: Path) -> Iterator[bytes]:
    for group in ("node", "runtime"):
        generate("harness/session/tests/onnx_cases/cases.py", group, scratch)
        blob = (scratch / "cases.bin").read_bytes()
        for case in json.loads((scratch / "cases.json").read_text()):
            yield blob[case["model"]["start"] : case["model"]["end"]]


def tflite_models(scratch: Path) -> Iterator[bytes]:
    generate("harness/import/tests/import/tflite_cases.py", scratch)
    return map(Path.read_bytes, scratch.glob("*.tflite"))


def armnn_models() -> Iterator[bytes]:
    test = ["cargo", "test", "--workspace", "--test", "import", "flatbuffer_mutations::armnn_layers"]
    subprocess.run(test, cwd=ROOT, check=True)
    return map(Path.read_bytes, (ROOT / "target/tmp/armnn_seeds").iterdir())


def checkpoint_files() -> Iterator[bytes]:
    for array in (np.ones((8, 3, 3, 3), "<f4"), np.ones((8, 8, 1, 1), ">f4", order="F"), np.ones(8, "<f4")):
        file = io.BytesIO()
        np.save(file, array)
        yield file.getvalue()
    for dtype, width in (("F32", 4), ("F16", 2), ("BF16", 2)):
        entry = {"dtype": dtype, "shape": [8, 3, 3, 3], "data_offsets": [0, 216 * width]}
        header = json.dumps({"conv_stem.weight": entry}).encode()
        yield len(header).to_bytes(8, "little") + header + bytes(216 * width)
    colours = [0.5] * 3
    timm = {"input_size": [3, 224, 224], "crop_pct": 0.9, "mean": colours, "std": colours, "interpolation": "bicubic"}
    for name in ("mobilenetv1_100", "mobilenetv2_050", "mobilenetv3_small_100", "resnet18"):
        yield json.dumps({"architecture": name, "num_classes": 2, "pretrained_cfg": timm}).encode()
    transformers = {
        "depth_multiplier": 0.5,
        "image_size": 96,
        "id2label": {"0": "cat", "1": "dog"},
        "size": {"shortest_edge": 128},
        "crop_size": {"height": 96, "width": 96},
        "image_mean": colours,
        "image_std": colours,
        "resample": 2,
    }
    for name in ("mobilenet_v1", "mobilenet_v2", "resnet"):
        yield json.dumps({"model_type": name, **transformers}).encode()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        models = [model for model in onnx_models(Path(scratch)) if len(model) <= MAX_BYTES]
        store_models("onnx", models)
        store_models("onnx_text", (" ".join(str(onnx.load_from_string(model)).split()).encode() for model in models))
        store_models("tflite", tflite_models(Path(scratch)))
    store("checkpoint", checkpoint_files())
    store("labels", (text.encode() for text in TEXTS))
    store_models("armnn", armnn_models())


if __name__ == "__main__":
    main()
