"""One tab of headless Chromium, driven by the DevTools protocol over a pair of pipes."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
PATIENCE_SECONDS = 120
FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    # Its sandbox refuses root, as in a container. It opens only our own page.
    "--no-sandbox",
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-dev-shm-usage",
    # Nothing but loopback.
    "--no-proxy-server",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, PROGRAMS)), None)


class Tab:
    """Made by open_tab(). `problems` collects uncaught exceptions and breaches of the CSP."""

    def __init__(self, commands: IO[bytes], replies: IO[bytes]) -> None:
        self.problems: list[str] = []
        self._commands, self._replies = commands, replies
        self._unread = b""
        self._last_id = 0
        self._session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Log", "Page", "Runtime"):
            self.call(f"{domain}.enable")

    def call(self, method: str, **params: Any) -> Any:
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": params, **self._session}
        self._commands.write(json.dumps(command).encode() + b"\0")
        self._commands.flush()
        while (message := self._receive()).get("id") != self._last_id:
            pass
        assert "error" not in message, f"{method}: {message['error']}"
        return message["result"]

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            assert select.select([self._replies], [], [], PATIENCE_SECONDS)[0], "Chromium is silent"
            more = os.read(self._replies.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        params = message.get("params", {})
        if "exceptionDetails" in params or params.get("entry", {}).get("source") == "security":
            self.problems.append(text.decode())
        return message

    def visit(self, url: str, width: int = 1000, scheme: str = "light") -> None:
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=600,
            deviceScaleFactor=1,
            mobile=False,
        )
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        self.call("Page.navigate", url=url)
        while self._receive().get("method") != "Page.loadEventFired":
            pass

    def value(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply["result"].get("description")
        return reply["result"].get("value")

    def each(self, selector: str, expression: str = "e.textContent") -> Any:
        """`expression` for each visible element `e` that matches."""
        matches = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{matches}.filter(e => e.checkVisibility()).map(e => {expression})")

    def wait_for(self, selector: str, text: str = "") -> None:
        """Until a visible element matches, and contains `text`."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not any(text in shown for shown in self.each(selector)):
            page = self.value("document.body.innerText")
            assert time.monotonic() < deadline, f"no {selector} with {text!r} in:\n{page}"
            time.sleep(0.05)

    def enter(self, selector: str, text: str) -> None:
        """Types over what the field holds."""
        self.wait_for(selector)
        self.each(selector, "(e.focus(), e.select())")
        self.call("Input.insertText", text=text)

    def press_enter(self) -> None:
        key = {"key": "Enter", "windowsVirtualKeyCode": 13}
        self.call("Input.dispatchKeyEvent", type="keyDown", text="\r", **key)
        self.call("Input.dispatchKeyEvent", type="keyUp", **key)

    def screenshot(self) -> bytes:
        """The whole page as a PNG."""
        size = self.value("document.documentElement.getBoundingClientRect().toJSON()")
        clip = {"x": 0, "y": 0, "width": size["width"], "height": size["height"], "scale": 1}
        shot = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return base64.b64decode(shot["data"])


@contextmanager
def open_tab(program: str) -> Iterator[Tab]:
    # Chromium reads descriptor 3 and writes 4.
    wrapper = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        subprocess.Popen(
            [*wrapper, program, *FLAGS, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,
        ) as chromium,
    ):
        assert chromium.stdin and chromium.stdout
        try:
            yield Tab(chromium.stdin, chromium.stdout)
        finally:
            os.killpg(chromium.pid, signal.SIGKILL)
