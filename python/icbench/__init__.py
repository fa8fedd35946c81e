"""How fast and how accurate an image classifier is on this machine, with every answer checked.

>>> import icbench
>>> result = icbench.run(model="mobilenet-v2", threads=1)
>>> result["timing"]["predict"]["median_ms"]

The functions call the program `icbench`, so the interpreter is never inside a timing.
"""

from ._commands import load, run, versus
from ._errors import BenchmarkWarning, CheckError, Error, RunError, UsageError
from ._export import export_torch
from ._installation import delegate_path

__all__ = [
    "BenchmarkWarning",
    "CheckError",
    "Error",
    "RunError",
    "UsageError",
    "delegate_path",
    "export_torch",
    "load",
    "run",
    "versus",
]
