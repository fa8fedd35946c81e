"""Succeed if every package that a requirements file names is installed for this interpreter."""

import re
import sys
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path


def main(requirements: Path) -> None:
    for name in re.findall(r"^[\w.-]+", requirements.read_text(), re.MULTILINE):
        try:
            version(name)
        except PackageNotFoundError:
            sys.exit(f"{sys.executable} lacks {name}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
