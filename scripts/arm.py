"""What the scripts that build and run programs for 64-bit Arm Linux share."""

import os
import re
import subprocess
import sys
from pathlib import Path

TARGET = "aarch64-unknown-linux-gnu"
#: The oldest that Rust supports. A Jetson Nano has 2.27.
OLDEST_GLIBC = (2, 17)
#: What every installation has. Vulkan and the other runtimes are loaded only when they are asked for.
SYSTEM_LIBRARY = re.compile(r"(ld-linux-aarch64|lib(c|dl|gcc_s|m|pthread|rt|util))\.so\.\d")
#: A Raspberry Pi 5 has pages of 16 KiB, and some servers of 64 KiB.
LARGEST_PAGE = 64 << 10


def emulator() -> list[str]:
    """The command that runs an Arm program here."""
    runner = os.environ.get("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER")
    if not runner:
        sys.exit("the tools for Arm are not set up: put scripts/with-cross before this command")
    return runner.split()


def check_portable(binary: Path) -> None:
    """Exits unless a program or shared library loads on any 64-bit Arm Linux with glibc."""
    command = ["readelf", "--wide", "--program-headers", "--dynamic", "--version-info", str(binary)]
    elf = subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, env=os.environ | {"LC_ALL": "C"}
    ).stdout
    versions = re.findall(r"Name: GLIBC_([\d.]+)", elf)
    libraries = re.findall(r"\(NEEDED\).*\[(.*)\]", elf)
    alignments = re.findall(r"^ *LOAD .* (0x\w+)$", elf, re.MULTILINE)
    if not (versions and libraries and alignments):
        sys.exit(f"{binary.name} is not linked against glibc")
    faults = [f"needs glibc {version}" for version in versions if tuple(map(int, version.split("."))) > OLDEST_GLIBC]
    faults += [f"needs {library}" for library in libraries if not SYSTEM_LIBRARY.fullmatch(library)]
    faults += [f"is aligned to {size} bytes" for size in alignments if int(size, 16) < LARGEST_PAGE]
    faults += [f"searches {folders}" for folders in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", elf)]
    if faults:
        sys.exit(f"{binary.name} would not load on every board: it {', '.join(dict.fromkeys(faults))}")
