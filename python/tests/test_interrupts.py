"""However its caller is stopped, the program ends too."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import icbench

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


def programs(session):
    """The status of each living icbench in a session."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if os.getsid(int(process.name)) == session:
                status = dict(line.split(":\t", 1) for line in (process / "status").read_text().splitlines())
                if status["Name"] == "icbench" and not status["State"].startswith("Z"):
                    found.append(status)
        except OSError:
            continue
    return found


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def start():
    """Starts a script that makes one call. A shell's background job would leave Ctrl-C ignored."""
    callers = []

    def started(call):
        handler = "signal.signal(signal.SIGINT, signal.default_int_handler)"
        caught = "json.dump(interrupt.result, open('carried', 'w')); raise SystemExit(42)"
        code = f"import icbench, json, signal; {handler}\ntry: icbench.{call}\n"
        code += f"except KeyboardInterrupt as interrupt: {caught}"
        callers.append(subprocess.Popen([sys.executable, "-c", code], start_new_session=True))
        return callers[-1]

    yield started
    for caller in callers:
        caller.kill()
        caller.wait()


def is_ready_to_save(status):
    return int(status["SigCgt"], 16) >> (signal.SIGTERM - 1) & 1


# A terminal and Jupyter signal the whole group; other notebooks and debuggers, only the interpreter.
@pytest.mark.parametrize("send", [os.killpg, os.kill])
def test_ctrl_c_saves_what_was_measured(start, tiny, send):
    caller = start(f"run(**{tiny | {'duration': 100, 'output': 'result.json'}})")
    wait_until(lambda: any(map(is_ready_to_save, programs(caller.pid))))
    send(caller.pid, signal.SIGINT)
    assert caller.wait(60) == 42
    assert not programs(caller.pid)
    saved = json.loads(Path("result.json").read_text())
    assert saved["status"] == "incomplete"
    assert json.loads(Path("carried").read_text()) == saved
    with pytest.raises(icbench.RunError, match="result.json is left out: it is incomplete"):
        icbench.load("result.json")


@pytest.mark.parametrize(("send", "number"), [(os.killpg, "SIGINT"), (os.kill, "SIGINT"), (os.kill, "SIGKILL")])
def test_no_rival_is_left_even_if_suspended(start, tiny, send, number):
    caller = start(f"versus(**{tiny | {'layout': ['nhwc', 'nchw'], 'threshold': 0, 'budget': 100}})")
    wait_until(lambda: any(status["State"].startswith("T") for status in programs(caller.pid)))
    send(caller.pid, signal.Signals[number])
    assert caller.wait(60) == (42 if number == "SIGINT" else -signal.SIGKILL)
    wait_until(lambda: not programs(caller.pid))
