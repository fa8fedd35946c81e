from pathlib import Path

import numpy as np
import pytest

from icbench import UsageError
from icbench._flags import flags


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"batch_size": 8, "rate": None, "from_": Path("a b.json")}, ["--batch-size=8", "--from=a b.json"]),
        ({"profile": True, "prefetch": np.False_}, ["--profile=true", "--prefetch=false"]),
        ({"model": "--help", "dataset": b"-"}, ["--model=--help", "--dataset=-"]),
        ({"mean": np.array([0.5, 0.25, 1]), "cpus": range(2)}, ["--mean=0.5,0.25,1.0", "--cpus=0,1"]),
        ({"cpus": {8, 1}, "resolution": (64, 96)}, ["--cpus=1,8", "--resolution=64x96"]),
        ({"backend": ["gpu", "cpu"]}, ["--backend=gpu,cpu"]),
        ({"tags": {"a": 1, "b": "x,y=z"}}, ["--tag=a=1", "--tag=b=x,y=z"]),
        ({"tag": ["a=1", "b=2"], "runtime_options": {}}, ["--tag=a=1", "--tag=b=2"]),
        ({"runtime_option": {"spin": False}}, ["--runtime-option=spin=false"]),
    ],
)
def test_each_value_is_one_word_with_its_flag(settings, words):
    assert flags(settings) == words


def test_a_list_holds_rivals_and_a_tuple_of_numbers_is_one_value():
    settings = {"model": ("a", "b"), "backend": ["cpu", ["gpu", "cpu"]], "mean": (0, 0, 1), "threads": []}
    words = ["--model=a", "--model=b", "--backend=cpu", "--backend=gpu,cpu", "--mean=0,0,1", "--threads="]
    assert flags(settings, lists_are_rivals=True) == words


def test_a_tag_has_no_rivals():
    with pytest.raises(UsageError, match="tags: a list"):
        flags({"tags": {"branch": ["a", "b"]}}, lists_are_rivals=True)


def test_a_list_for_a_key_holds_rivals():
    settings = {"runtime_option": {"level": ["all", "basic"], "arena": 0}, "tags": {}}
    words = ["--runtime-option=level=all", "--runtime-option=level=basic", "--runtime-option=arena=0"]
    assert flags(settings, lists_are_rivals=True) == words


@pytest.mark.parametrize(
    ("cpus", "values"), [({1, 0}, ["0,1"]), (range(2), ["0,1"]), ([frozenset({0}), range(2)], ["0", "0,1"])]
)
def test_a_set_or_range_of_cores_is_one_rival(cpus, values):
    assert flags({"cpus": cpus}, lists_are_rivals=True) == [f"--cpus={value}" for value in values]


@pytest.mark.parametrize("settings", [{"model": object()}, {"model": {"a", "b"}}, {"tags": {"a=b": "c"}}])
def test_what_has_no_clear_text_is_refused_by_name(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        flags(settings)
