"""The files that the wheel installs with this module."""

import os
import shutil
from importlib import metadata
from pathlib import Path

from ._errors import RunError

PACKAGE = Path(__file__).parent


def program_path() -> str:
    """The `icbench` of this installation, whether or not it is on the PATH. A checkout has only the PATH's."""
    try:
        files = metadata.files("icbench") or []
    except metadata.PackageNotFoundError:
        files = []
    recorded = [Path(str(file.locate())).parent for file in files if file.name in ("icbench", "icbench.exe")]
    # `pip install --target` moves the programs after it has recorded their place.
    for folder in [PACKAGE.parent / "bin", *recorded, *map(Path, os.get_exec_path())]:
        if program := shutil.which(folder.absolute() / "icbench"):
            return os.fspath(program)
    raise RunError(f"the program icbench is not installed with {PACKAGE}: reinstall the package")


def delegate_path() -> str:
    """The TFLite delegate's library, for LiteRT's `load_delegate`."""
    libraries = list(PACKAGE.glob("lib/**/libicbench_delegate.*"))
    if len(libraries) != 1:
        raise RunError(f"{PACKAGE} has {len(libraries)} builds of the delegate: reinstall from a clean checkout")
    return str(libraries[0])
