import os

import pytest


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    for name in list(os.environ):
        if name.startswith("ICBENCH_"):
            monkeypatch.delenv(name)


@pytest.fixture
def tiny():
    return {"multiplier": 0.25, "resolution": 32, "threads": 1, "tuning": "none", "duration": 0}
