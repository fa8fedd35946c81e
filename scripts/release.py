"""Build a release archive into target/dist, then unpack it elsewhere and run the main job.

    python3 scripts/release.py                            # for this machine
    scripts/with-cross python3 scripts/release.py --arm   # for 64-bit Arm Linux

It needs Rust, git and Python's standard library; for Arm, `readelf` too.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path

import arm

ROOT = Path(__file__).resolve().parents[1]
#: What the manual consists of or links to, as git path patterns.
DOCUMENTS = [
    "README.md",
    "CHANGELOG.md",
    "LICENSE-*",
    "docs",
    "datasets/README.md",
    "results/*.schema.json",
    "results/*.toml",
    "results/*.csv",
]
COMPLETIONS = {
    "bash": "bash-completion/completions/icbench",
    "fish": "fish/vendor_completions.d/icbench.fish",
    "zsh": "zsh/site-functions/_icbench",
}
NOTICE_NAME = re.compile("licen[cs]e|copying|copyright|notice", re.IGNORECASE)


def output(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def place(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def add_binaries(top: Path, options: list[str]) -> None:
    """Builds the workspace, and copies its programs and shared libraries."""
    build = ["cargo", "build", "--locked", "--workspace", *options]
    for message in map(json.loads, output(*build, "--message-format=json-render-diagnostics").splitlines()):
        if message["reason"] != "compiler-artifact" or not message["package_id"].startswith("path+"):
            continue
        if message["executable"]:
            shutil.copy(message["executable"], place(top / "bin" / Path(message["executable"]).name))
        elif "cdylib" in message["target"]["kind"]:
            library = next(path for path in map(Path, message["filenames"]) if path.suffix in (".so", ".dylib"))
            shutil.copy(library, place(top / "lib" / library.name))


def dependency_notices(target: str) -> str:
    """The licence texts of the crates that are linked in, each text once."""
    edges = ["--edges=normal,no-proc-macro", "--prefix=none", "--format={p}", f"--target={target}"]
    linked = {tuple(line.split()[:2]) for line in output("cargo", "tree", "--locked", *edges).splitlines()}
    metadata = json.loads(output("cargo", "metadata", "--locked", "--format-version=1", f"--filter-platform={target}"))
    owners = defaultdict(list)
    for crate in metadata["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            files = sorted(Path(crate["manifest_path"]).parent.iterdir())
            texts = [file.read_text("utf-8", "replace") for file in files if is_notice(file)]
            for text in texts or [f"Licensed under {crate['license']}. See {crate['repository']}\n"]:
                owners[text].append(f"{crate['name']} {crate['version']}")
    return "\n".join(f"{'=' * 80}\n{', '.join(crates)}\n\n{text}" for text, crates in owners.items())


def is_notice(file: Path) -> bool:
    return file.is_file() and NOTICE_NAME.match(file.name) is not None


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def check_main_job(program: Path, emulator: list[str]) -> None:
    if emulator:
        # The default network would take minutes.
        start = shlex.join([*emulator, str(program)])
        program = program.with_name("emulated")
        program.write_text(f'#!/bin/sh\nexec {start} "$@" --multiplier 0.25 --resolution 32 --tuning none\n')
        program.chmod(0o755)
    subprocess.run([ROOT / "scripts/check-program", program], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--profile", default="release", help="Cargo's profile; dev or emulated tries the script out")
    parser.add_argument("--arm", action="store_true", help=f"cross-build for {arm.TARGET}")
    arguments = parser.parse_args()
    profile = arguments.profile
    target = arm.TARGET if arguments.arm else output("rustc", "--print", "host-tuple").strip()
    emulator = arm.emulator() if arguments.arm else []
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch, "staged")
        add_binaries(top, [f"--profile={profile}"] + ([f"--target={target}"] if arguments.arm else []))
        if arguments.arm:
            for binary in top.glob("*/*"):
                arm.check_portable(binary)
        icbench = [*emulator, str(top / "bin/icbench")]
        for shell, path in COMPLETIONS.items():
            place(top / "share" / path).write_text(output(*icbench, "completions", shell), "utf-8")
        manual = top / "share/doc/icbench"
        for path in output("git", "ls-files", *DOCUMENTS).splitlines():
            shutil.copy(ROOT / path, place(manual / path))
        (manual / "LICENSE-DEPENDENCIES").write_text(dependency_notices(target), "utf-8")

        version = output(*icbench, "--version").split()[1]
        name = f"icbench-{version}-{target}" + ("" if profile == "release" else f"-{profile}")
        archive = Path(scratch, f"{name}.tar.gz")
        with tarfile.open(archive, "w:gz", compresslevel=6) as file:
            file.add(top, name, filter=without_owner)
        subprocess.run(["tar", "-xzf", archive], cwd=scratch, check=True)
        check_main_job(Path(scratch, name, "bin/icbench"), emulator)

        kept = place(ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "dist" / archive.name)
        shutil.move(archive, kept)
    digest = hashlib.sha256(kept.read_bytes()).hexdigest()
    kept.with_name(f"{kept.name}.sha256").write_text(f"{digest}  {kept.name}\n")
    print(kept)


if __name__ == "__main__":
    main()
