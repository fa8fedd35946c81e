"""Show what measuring a model's input costs and finds, on labelled images, as a Markdown table."""

import argparse
from pathlib import Path

from contest import add_icbench_argument, print_header, print_row, result

PARTS = ["preprocess", "normalize", "channel_order", "label_mapping"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_icbench_argument(parser)
    parser.add_argument("--dataset", type=Path, required=True)
    parser.add_argument("models", type=Path, nargs="+")
    options = parser.parse_args()

    print_header("Model", "Seconds", "Measured", "Top-1")
    for model in options.models:
        run = result(options.icbench, "--model", model, "--dataset", options.dataset, "--duration", 0)
        parts = [run["input"][name] for name in PARTS]
        measured = [part["value"] for part in parts if part and part["source"] == "measured"]
        top1 = run["accuracy"]["top1"] if run["accuracy"] else "none"
        print_row(model.name, f"{run['input']['elapsed_ms'] / 1e3:.1f}", ", ".join(measured), top1)


if __name__ == "__main__":
    main()
