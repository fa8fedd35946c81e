"""Keyword arguments as flags. Which flags exist, and what they accept, is left to the program."""

import os
from collections.abc import Mapping, Sequence, Set
from numbers import Number
from typing import Any

from ._errors import UsageError


def flags(settings: Mapping[str, Any], *, lists_are_rivals: bool = False) -> list[str]:
    """Each is one word, `--name=value`, so that no value is taken for a flag."""
    words = []
    for name, given in settings.items():
        value = _cores(given) if name == "cpus" else _plain(given)
        if value is None:
            continue
        flag = name.rstrip("_").replace("_", "-")
        if isinstance(value, Mapping):
            flag = flag.removesuffix("s")
            if lists_are_rivals and flag == "runtime-option":
                value = _single_pairs(value)
        is_vector = isinstance(value, tuple) and all(isinstance(_plain(item), Number) for item in value)
        choices = value if lists_are_rivals and _is_list(value) and value and not is_vector else [value]
        words += [f"--{flag}={text}" for choice in choices for text in _texts(name, _plain(choice))]
    return words


def _cores(given: Any) -> Any:
    """A set or a range of cores is one value, even among rivals."""
    if isinstance(given, Set | range):
        return tuple(sorted(given))
    return [_cores(item) for item in given] if isinstance(given, list) else _plain(given)


def _single_pairs(pairs: Mapping[Any, Any]) -> Any:
    """A mapping for each value, since a key that is given twice makes rivals."""
    singles = [{key: item} for key, given in pairs.items() for item in (given if _is_list(given) else [given])]
    return singles or pairs


def _texts(name: str, value: Any) -> list[str]:
    """Pairs repeat their flag. Other items make one value, with commas, but a size is `HxW`."""
    if isinstance(value, Mapping):
        if any("=" in str(key) for key in value):
            raise UsageError(f"{name}: a key cannot contain `=`")
        return [f"{key}={_text(name, item)}" for key, item in value.items() if item is not None]
    if _is_list(value):
        items = [_text(name, item) for item in value]
        return items if any("=" in item for item in items) else [("x" if name == "resolution" else ",").join(items)]
    return [_text(name, value)]


def _text(name: str, given: object) -> str:
    value = _plain(given)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Number):
        return str(value)
    if isinstance(value, Set):
        raise UsageError(f"{name}: a set has no order; give a list")
    advice = "; export_torch writes a PyTorch model to a file" if hasattr(value, "state_dict") else ""
    raise UsageError(f"{name}: a {type(value).__name__} is not text, a number or a path{advice}")


def _plain(value: Any) -> Any:
    """NumPy's, pandas' and PyTorch's numbers and arrays as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def _is_list(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)
