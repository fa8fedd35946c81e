"""Headless Chromium, driven through the DevTools protocol on a pipe."""

import json
import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--log-level=3",
]
NO_DESKTOP = {"DBUS_SYSTEM_BUS_ADDRESS": "disabled:", "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
PATIENCE_SECONDS = 120
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowRight": 39}


class Page:
    """One tab. `events` holds everything that the browser has reported."""

    def __init__(self, commands: int, replies: int) -> None:
        self.commands, self.replies = commands, replies
        self.events: list[dict[str, Any]] = []
        self.unread = b""
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1280, 900)

    def receive(self) -> dict[str, Any]:
        while b"\0" not in self.unread:
            is_ready = select.select([self.replies], [], [], PATIENCE_SECONDS)[0]
            if not is_ready or not (chunk := os.read(self.replies, 1 << 20)):
                raise RuntimeError("Chromium does not answer")
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        message: dict[str, Any] = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: Any) -> Any:
        command = {"id": 1, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while "id" not in (reply := self.receive()):
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def reported(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path: Path, fragment: str = "") -> None:
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        self.load("about:blank")
        self.load(path.resolve().as_uri() + fragment)

    def load(self, url: str) -> None:
        loader = self.call("Page.navigate", url=url)["loaderId"]
        while not any((e["name"], e["loaderId"]) == ("load", loader) for e in self.reported("Page.lifecycleEvent")):
            self.receive()

    def resize(self, width: int, height: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.await_frame()

    def await_frame(self) -> None:
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def go(self, steps: int) -> None:
        """Goes through the history of one document: -1 is Back."""
        self.evaluate(f"new Promise(done => (onpopstate = () => setTimeout(done), history.go({steps})))")

    def return_from(self, url: str) -> None:
        """Goes to another document, and then Back."""
        self.load(url)
        history = self.call("Page.getNavigationHistory")
        visits = len(self.reported("Page.frameStoppedLoading"))
        self.call("Page.navigateToHistoryEntry", entryId=history["entries"][history["currentIndex"] - 1]["id"])
        while len(self.reported("Page.frameStoppedLoading")) == visits:
            self.receive()
        self.await_frame()

    def evaluate(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{expression}: {reply['result']}")
        return reply["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        """The text of each visible element that matches."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return list(self.evaluate(f"{elements}.filter(e => e.checkVisibility()).map(e => e.textContent)"))

    def boxes(self, selector: str) -> list[dict[str, float]]:
        """The `left`, `right`, `top` and `bottom` of each visible element that matches, in the window."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})].filter(e => e.checkVisibility())"
        return list(self.evaluate(f"{elements}.map(e => e.getBoundingClientRect().toJSON())"))

    def click(self, selector: str) -> None:
        x, y = self.evaluate(f"""{{
            const element = document.querySelector({json.dumps(selector)});
            element.scrollIntoView({{block: "center"}});
            const box = element.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2]
        }}""")
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def type(self, selector: str, text: str) -> None:
        """Replaces what a field holds."""
        field = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{field}.focus(); {field}.select()")
        self.call("Input.insertText", text=text)

    def press(self, key: str) -> None:
        """Presses one of `KEY_CODES`."""
        text = "\r" if key == "Enter" else ""
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text, windowsVirtualKeyCode=KEY_CODES[key])

    def download(self, selector: str) -> tuple[str, bytes]:
        """The name and the contents of the file that a click saves."""

        def finished() -> int:
            return sum(step["state"] != "inProgress" for step in self.reported("Browser.downloadProgress"))

        with tempfile.TemporaryDirectory() as folder:
            self.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=folder, eventsEnabled=True)
            before = finished()
            self.click(selector)
            while finished() == before:
                self.receive()
            (file,) = Path(folder).iterdir()
            return file.name, file.read_bytes()


@contextmanager
def browse() -> Iterator[Page]:
    program = shutil.which(os.environ.get("ICBENCH_TEST_CHROMIUM", "chromium"))
    if not program:
        raise RuntimeError("put chromium on the PATH, or name it in ICBENCH_TEST_CHROMIUM")
    # Chromium does not start as root with its sandbox on.
    flags = [*FLAGS, "--no-sandbox"] if os.geteuid() == 0 else FLAGS
    # It takes commands on descriptor 3 and replies on 4.
    redirect = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [*redirect, program, *flags, f"--user-data-dir={profile}"]
        variables = os.environ | NO_DESKTOP
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables) as process:
            assert process.stdin and process.stdout
            try:
                yield Page(process.stdin.fileno(), process.stdout.fileno())
            finally:
                process.terminate()
