"""Drives a headless Chromium over its debugging pipe, which needs no port and no library."""

import json
import os
import shutil
import subprocess
from base64 import b64decode
from contextlib import contextmanager
from select import select

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --remote-debugging-pipe"""
PATIENCE = 120


class Browser:
    def __init__(self, process):
        self._process, self._unread, self._calls = process, b"", 0
        self._session, self.events = {}, []

    def open(self, path, width=1280, scripts=True):
        self._session = {}
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self._call(f"{domain}.enable")
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **screen)
        self._call("Emulation.setScriptExecutionDisabled", value=not scripts)
        self.events = []
        self._call("Page.navigate", url=path.as_uri())
        while not self._seen("Page.loadEventFired"):
            self.events.append(self._receive())

    def value(self, expression):
        answer = self._call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def click(self, element):
        """With the mouse, so that an element that is covered or has no size is missed."""
        x, y = self.value(f"""(() => {{
            const element = {element};
            element.scrollIntoView({{block: "center", inline: "center"}});
            const box = element.getClientRects()[0];
            return [box.x + box.width / 2, box.y + box.height / 2];
        }})()""")
        for kind in ("mousePressed", "mouseReleased"):
            self._call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, key, code):
        for kind in ("keyDown", "keyUp"):
            self._call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code)

    def type(self, text):
        self._call("Input.insertText", text=text)

    def printed(self):
        return b64decode(self._call("Page.printToPDF", preferCSSPageSize=True)["data"])

    def requests(self):
        addresses = (event["request"]["url"] for event in self._seen("Network.requestWillBeSent"))
        return [address for address in addresses if not address.startswith("data:")]

    def console(self):
        return self._seen("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded")

    def _seen(self, *methods):
        session = self._session["sessionId"]
        own = (event for event in self.events if event.get("sessionId") == session)
        return [event["params"] for event in own if event.get("method") in methods]

    def _call(self, method, **params):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (answer := self._receive()).get("id") != self._calls:
            self.events.append(answer)
        assert "error" not in answer, answer
        return answer["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select([self._process.stdout], [], [], PATIENCE)[0], "Chromium is silent"
            more = self._process.stdout.read1()
            assert more, "Chromium has stopped"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


@contextmanager
def chromium(profile):
    # As root it refuses to start with its sandbox.
    flags = [*FLAGS.split(), f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
    # Chromium reads the pipe on descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", PROGRAM, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
