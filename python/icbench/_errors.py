"""What is raised: one class for each of the program's exit statuses."""

from typing import Any


class Error(Exception):
    """The base of icbench's errors. `result` is what the program had measured, if anything."""

    result: dict[str, Any] | None = None


class RunError(Error):
    """The work could not be done, as with a missing file or device: exit status 1."""


class UsageError(Error, ValueError):
    """A setting is unknown or unfit: exit status 2."""


class CheckError(Error):
    """Answers were wrong, or a rival did not pass: exit status 3."""


class BenchmarkWarning(UserWarning):
    """A doubt about a result, or something that icbench had to assume."""
