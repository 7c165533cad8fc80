"""The page in a real browser, driven over the DevTools protocol."""

import base64
import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest

import fastirt

pytestmark = [
    pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium on PATH"),
    pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning"),
]
ITEM_NAMES = ["<script>", "$x$", '"><img src=x.png>', "</svg>{{ 7 * 7 }}", "問題&amp;", "WM_" * 40]
# Viewport widths in pixels.
PHONE_WIDTH = 360
DESKTOP_WIDTH = 1200
PRINT_WIDTH = 688  # A4 within its margins
CHROMIUM_FLAGS = [
    "--headless",
    "--no-sandbox",  # the sandbox is unavailable to root; only local pages are loaded
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]


class Browser:
    def __init__(self, process):
        self.process = process
        self.events = []
        self.call_count = 0
        self.session = {}
        self.buffer = b""
        target = self.call_method("Target.createTarget", url="about:blank")
        self.session = self.call_method("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call_method(f"{domain}.enable")

    def call_method(self, method, **params):
        self.call_count += 1
        message = {"id": self.call_count, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive_message()).get("id") != self.call_count:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def receive_message(self):
        while b"\0" not in self.buffer:
            chunk = self.process.stdout.read1()
            assert chunk, "chromium has exited"
            self.buffer += chunk
        text, self.buffer = self.buffer.split(b"\0", 1)
        self.events.append(json.loads(text))
        return self.events[-1]

    def open_page(self, path, width, media="screen"):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}
        self.call_method("Emulation.setDeviceMetricsOverride", **metrics)
        self.call_method("Emulation.setEmulatedMedia", media=media)
        self.events.clear()
        self.call_method("Page.navigate", url=path.as_uri())
        while not self.list_events("Page.loadEventFired"):
            self.receive_message()

    def list_events(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def evaluate_script(self, script):
        reply = self.call_method("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"]["value"]


@contextmanager
def launch_chromium(profile_directory):
    # Chromium reads from descriptor 3 and writes to 4.
    shell_prefix = [
        "sh",
        "-c",
        'exec "$@" 3<&0 4>&1 >/dev/null 2>&1',
        "sh",
        shutil.which("chromium"),
    ]
    command = [*shell_prefix, *CHROMIUM_FLAGS, f"--user-data-dir={profile_directory}"]
    # Chromium hangs under the sanitizer that sanitize.sh preloads.
    env = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=env, **pipes) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with launch_chromium(tmp_path_factory.mktemp("profile")) as instance:
        yield instance


@pytest.fixture(scope="module")
def page_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pages")
    simulated = fastirt.simulate(
        persons=300, items=len(ITEM_NAMES), model="2pl,grm", grades=6, seed=2
    )
    columns = dict(zip(ITEM_NAMES, list(simulated.columns.values())[1:], strict=True))
    data = directory / "<b>data.csv"
    fastirt.Table({"side": np.tile(["<i>", "$b$"], 150), **columns}).to_csv(data)
    runs = {
        "lsat": fastirt.lsat(iter=200, seed=1),
        "bones": fastirt.bones(iter=200, seed=1),
        "names": fastirt.fit(data, items="*", group="side", dif=True, iter=60, seed=1),
    }
    for name, run in runs.items():
        run.report(directory / f"{name}.html", show_ids=True)
    return directory


# Lists text that is too small, outside the page or overlapping, and plots that are too narrow.
LAYOUT_CHECK_SCRIPT = """(() => {
  const errors = [], width = %d, getBox = element => element.getBoundingClientRect();
  if (document.documentElement.scrollWidth > width) errors.push("the page scrolls sideways");
  for (const figure of document.querySelectorAll("figure")) {
    const frame = getBox(figure.querySelector("rect"));
    if (frame.width < 90) errors.push("narrow: " + figure.textContent);
    const texts = [...figure.querySelectorAll("text, span, figcaption")].map(t => [t, getBox(t)]);
    texts.forEach(([text, a], k) => {
      if (a.height < 11 || a.left < 0 || a.right > width)
        errors.push("not visible: " + text.textContent);
      for (const [other, b] of texts.slice(k + 1)) {
        const overlapX = Math.min(a.right, b.right) - Math.max(a.left, b.left);
        const overlapY = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
        if (overlapX > 1 && overlapY > 3)
          errors.push(text.textContent + " on " + other.textContent);
      }
    });
  }
  if (matchMedia("print").matches)
    for (const table of document.querySelectorAll("table"))
      if (getBox(table).right > width) errors.push("cut off: " + table.rows[0].textContent);
  return errors;
})()"""


@pytest.mark.parametrize("name", ["lsat", "bones", "names"])
@pytest.mark.parametrize(
    ("width", "media"), [(PHONE_WIDTH, "screen"), (DESKTOP_WIDTH, "screen"), (PRINT_WIDTH, "print")]
)
def test_the_page_is_self_contained_readable_and_logs_no_errors(
    browser, page_directory, name, width, media
):
    page = page_directory / f"{name}.html"
    browser.open_page(page, width, media)
    assert browser.evaluate_script("document.querySelectorAll('figure').length") > 10
    assert browser.evaluate_script(LAYOUT_CHECK_SCRIPT % width) == []
    requested_urls = [
        event["request"]["url"] for event in browser.list_events("Network.requestWillBeSent")
    ]
    assert [url for url in requested_urls if url != "data:,"] == [page.as_uri()]
    for event_name in ("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown"):
        assert browser.list_events(event_name) == []


def test_names_are_escaped_in_tables_and_plots(browser, page_directory):
    browser.open_page(page_directory / "names.html", DESKTOP_WIDTH)

    def query_texts(selector):
        script = f"[...document.querySelectorAll('{selector}')].map(e => e.textContent.trim())"
        return browser.evaluate_script(script)

    assert query_texts("script, img, i, pre b") == []
    assert query_texts("#items td:first-child") == ITEM_NAMES
    assert set(ITEM_NAMES[:-1]) <= set(query_texts("#map svg text"))
    captions = query_texts("#curves figcaption")
    assert all(map(str.startswith, captions[:-1], ITEM_NAMES[:-1], strict=True))
    assert "<b>data.csv" in query_texts("pre")[-1]


def test_the_page_prints(browser, page_directory):
    browser.open_page(page_directory / "lsat.html", DESKTOP_WIDTH, "print")
    pdf = base64.b64decode(browser.call_method("Page.printToPDF")["data"])
    assert 2 <= len(re.findall(rb"/Type /Page\b", pdf)) <= 6
