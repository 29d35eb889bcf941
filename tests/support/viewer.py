"""Runs `plait view`, and reads its page in Chromium."""

import contextlib
import http.client
import json
import os
import shutil
import subprocess
import tempfile
import urllib.parse

from playwright.sync_api import expect, sync_playwright

from support.plait import PLAIT, SANITIZED, lacking

PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


class Server:
    def __init__(self, process):
        self.process = process
        self.url = process.stdout.readline().strip()
        self.address = urllib.parse.urlsplit(self.url)

    def request(self, path, method="GET", body=None, headers=None, **parameters):
        """The status and the body. A path that starts with a slash has no token before it."""
        target = path if path.startswith("/") else self.address.path + path
        connection = http.client.HTTPConnection(self.address.netloc, timeout=120)
        with contextlib.closing(connection):
            query = urllib.parse.urlencode(parameters, doseq=True)
            connection.request(method, f"{target}?{query}", body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def ask(self, path, method="GET", **parameters):
        status, body = self.request(f"api/{path}", method, **parameters)
        assert status == 200, body
        return json.loads(body)


@contextlib.contextmanager
def serving(*arguments, browser=None, **keywords):
    """One that records nothing is the build with ASan and UBSan, if there is one."""
    executable = SANITIZED if "--read-only" in arguments and SANITIZED.exists() else PLAIT
    command = [executable, "view", *([] if browser else ["--no-browser"]), *map(os.fspath, arguments)]
    if browser:
        keywords["env"] = {**os.environ, "BROWSER": str(browser)}
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, **keywords
        ) as process:
            try:
                yield Server(process)
            finally:
                process.terminate()
        errors.seek(0)
        said = errors.read()
    assert process.returncode == 0 and "runtime error" not in said, said


@contextlib.contextmanager
def chromium():
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or lacking("chromium")
    with sync_playwright() as playwright, contextlib.closing(
        playwright.chromium.launch(executable_path=executable)
    ) as browser:
        yield browser


class Screen:
    """A laptop's, with the viewer on it."""

    def __init__(self, browser):
        self.context = browser.new_context(viewport={"width": 1366, "height": 768})
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        self.errors, self.requests = [], []
        self.page.on("console", lambda message: self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("request", lambda request: self.requests.append(request.url))

    def open(self, url, **state):
        self.page.goto(f"{url}#{urllib.parse.urlencode(state, doseq=True)}")
        return self.settle()

    def settle(self):
        """Waits until nothing has been loading for a few frames."""
        self.page.evaluate("""async () => {
            for (let calm = 0; calm < 3; calm = document.querySelector("[aria-busy]") ? 0 : calm + 1)
                await new Promise(requestAnimationFrame);
        }""")
        return self.page

    @property
    def state(self):
        return dict(urllib.parse.parse_qsl(self.page.evaluate("location.hash.slice(1)")))

    def tab(self, title):
        self.page.get_by_role("navigation").get_by_role("link", name=title, exact=True).click()
        self.settle()

    def choose(self, menu, text):
        self.page.get_by_role("combobox", name=menu, exact=True).select_option(label=text)
        self.settle()

    def lines(self, table):
        self.settle()
        return self.page.locator(f'table[aria-label="{table}"] tbody tr')

    def line(self, table, text):
        return self.lines(table).filter(has=self.page.get_by_text(text, exact=True)).first

    def rows(self, table):
        """Each row's numbers by field; `name`, its first name; and `shown`, the text of each number."""
        return self.lines(table).evaluate_all("""(lines) => lines.map((line) => {
            const cells = [...line.querySelectorAll("[data-value]")];
            const by = (read) => Object.fromEntries(cells.map((cell) => [cell.dataset.field, read(cell)]));
            return {
                ...by((cell) => Number(cell.dataset.value)),
                shown: by((cell) => (cell.querySelector(".amount") ?? cell).textContent),
                name: (line.querySelector(".name") ?? line.cells[0]).textContent,
            };
        })""")

    def point(self, track, seconds, window, below=12):
        """Where a moment of a track is, that many pixels below its top, when the timeline shows a window."""
        self.settle()
        canvas = self.page.locator(f'[data-track="{track}"] canvas').first
        canvas.scroll_into_view_if_needed()
        box = canvas.bounding_box()
        return box["x"] + box["width"] * (seconds - window[0]) / (window[1] - window[0]), box["y"] + below
