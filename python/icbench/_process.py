"""One call of the program, which never outlives its caller."""

import json
import os
import re
import subprocess
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

from ._errors import BenchmarkWarning, CheckError, Error, RunError, UsageError
from ._installation import program_path

ERRORS: dict[int, type[Error]] = {2: UsageError, 3: CheckError}
#: How long an interrupted program has to save what it has measured.
GRACE_SECONDS = 10


@dataclass
class Outcome:
    #: The JSON that was printed, if any.
    document: Any
    warnings: list[str]
    error: Error | None

    def checked(self) -> Any:
        """The document, unless there is an error. Warnings point at the caller of the public function."""
        for message in self.warnings:
            warnings.warn(message, BenchmarkWarning, stacklevel=3)
        if self.error:
            raise self.error
        return self.document


def call(arguments: Sequence[str], environment: Mapping[str, str] | None = None) -> Outcome:
    # With files in place of pipes, this process sleeps until the program has ended.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        # `--tied` ends the program when its standard input closes, as it does if this process is killed.
        command = [program_path(), "--tied", *arguments]
        try:
            with subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, env=environment
            ) as child:
                try:
                    child.wait()
                finally:
                    _stop(child)
        except KeyboardInterrupt as interrupt:
            # If a subclass went uncaught, the interpreter would not end by SIGINT, and a shell's loop would go on.
            interrupt.result = _document(_text(stdout))  # type: ignore[attr-defined]
            raise
        return _outcome(child.returncode, _text(stdout), _text(stderr))


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


def _stop(child: "subprocess.Popen[bytes]") -> None:
    """Ends the program if it still runs. A second Ctrl-C cuts its grace short."""
    try:
        # Ctrl-C may or may not have reached it too, and a second SIGINT would cost its result. SIGTERM never does.
        # Windows has only the console's Ctrl-C, and `terminate` kills there.
        if os.name == "posix":
            child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(GRACE_SECONDS)
    finally:
        child.kill()
        child.wait()


def _outcome(status: int, stdout: str, stderr: str) -> Outcome:
    messages = [message.strip() for message in re.split("^(?=warning: |error: )", stderr, flags=re.MULTILINE)]
    doubts = [message.removeprefix("warning: ") for message in messages if message.startswith("warning: ")]
    document = _document(stdout)
    if status == 0 and document is not None:
        return Outcome(document, doubts, None)
    if status in (1, 2, 3):
        error = ERRORS.get(status, RunError)(messages[-1].removeprefix("error: "))
    else:
        error = RunError(f"icbench ended with status {status} and no result\n{stderr}".strip())
    error.result = document
    return Outcome(document, doubts, error)


def _document(text: str) -> Any:
    """A runtime may print lines of its own around the JSON."""
    start = re.search(r"^(\{|\[\]?)$", text, re.MULTILINE)
    with suppress(json.JSONDecodeError):
        return json.JSONDecoder().raw_decode(text, start.start())[0] if start else None
    return None
