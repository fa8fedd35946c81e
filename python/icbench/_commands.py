"""The program's commands as functions."""

import os
from pathlib import Path
from typing import Any, cast

from ._errors import CheckError, UsageError
from ._flags import flags
from ._process import call


def run(**settings: Any) -> dict[str, Any]:
    """Time a model and check its answers, as `icbench run` does, and return the result's JSON.

    Each flag of `icbench run --help` is a keyword: `batch_size=8`, `profile=True`, `mean=(0.5, 0.5, 0.5)`,
    `tags={"branch": "main"}`, `from_="earlier.json"`. `None` leaves a setting out.

    The result is also saved, in `results/runs` or in `output`; `output="-"` saves nothing.
    Ctrl-C saves what was measured, and raises a KeyboardInterrupt with that, or None, as its `result`.
    """
    output = settings.get("output")
    # A Path drops the final slash that tells the program of a new folder.
    if isinstance(output, Path) and not output.suffix and not output.exists():
        settings["output"] = os.path.join(output, "")
    return cast(dict[str, Any], call(["run", "--print-result", *flags(settings)]).checked())


def versus(*, check: bool = False, **settings: Any) -> dict[str, Any]:
    """Let rivals take turns, as `icbench versus` does, and return its JSON.

    Settings are those of `run`, and the items of a list are the rivals: `model=["old.onnx", "new.onnx"]`.
    The first is the base. A tuple of numbers is one value: `mean=(0.5, 0.5, 0.5)`.

    A rival that does not work raises CheckError. One that is slower or less accurate than the base does so
    only with `check` or `fail_on_inconclusive`; otherwise its verdict is in `points`.
    """
    if "format" in settings:
        raise UsageError("format: versus returns the JSON; for text, run `icbench versus` itself")
    outcome = call(["versus", "--format=json", *flags(settings, lists_are_rivals=True)])
    is_gate = check or settings.get("fail_on_inconclusive")
    if isinstance(outcome.error, CheckError) and outcome.document and not is_gate:
        alarms = {point["verdict"] for point in outcome.document["points"] if point["alarm"]}
        if alarms == {"regression"}:
            outcome.error = None
    return cast(dict[str, Any], outcome.checked())


def load(folder: str | os.PathLike[str] = "results/runs") -> list[dict[str, Any]]:
    """A row for each run in a folder or file, with the columns of `icbench export`: `pandas.DataFrame(load(folder))`.

    Runs that failed, were interrupted or gave wrong answers are left out, with a warning.
    If none is left, the error says why.
    """
    outcome = call(["export", "--format=json", "--", os.fspath(folder)])
    if outcome.error:
        outcome.error.args = ("\n".join([str(outcome.error), *outcome.warnings]),)
        raise outcome.error
    return cast(list[dict[str, Any]], outcome.checked())
