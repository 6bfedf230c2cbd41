"""Each browser test runs in a wide Chromium, and in Firefox at a phone's width. BROWSER_SWAP=1 swaps the widths."""

import os
import shutil
from contextlib import ExitStack
from functools import cache

import pytest

from support.daemon import Daemon
from support.files import write, write_image

# The headless shell opens a page soonest.
PROGRAMS = {
    "chromium": ["chromium-headless-shell", "chromium", "chromium-browser"],
    "firefox": ["firefox-esr", "firefox"],
}
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}


@pytest.fixture(scope="package")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="package")
def launch(downloads):
    """Playwright keeps an event loop running, so it must end before other tests begin."""
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:

        @cache
        def once(name):
            if not (program := next(filter(None, map(shutil.which, PROGRAMS[name])), None)):
                pytest.skip(f"needs {name} on PATH")
            # That channel stands for a stock Firefox.
            own = {"channel": "moz-firefox"} if name == "firefox" else {"args": ["--disable-gpu", *QUIET]}
            return getattr(playwright, name).launch(executable_path=program, downloads_path=downloads, **own)

        yield once


@pytest.fixture(params=PROGRAMS)
def visit(request, launch):
    """visit(daemon) opens the address that `dsindex dashboard` prints, and then goes on to `address`.

    A script error, a dialog or a request to anywhere else fails the test.
    """
    if (request.param, request.path.name) == ("firefox", "test_browsing.py") and not os.environ.get("ALL_CASES"):
        pytest.skip("set ALL_CASES=1 to browse in Firefox too")
    faults, is_narrow = [], (request.param == "firefox") != bool(os.environ.get("BROWSER_SWAP"))

    def open_page(daemon, address="", **options):
        printed = daemon.run("dashboard").stdout.strip()
        host = printed.rpartition("@")[2]
        options = {"viewport": PHONE if is_narrow else WIDE} | options
        page = contexts.enter_context(launch(request.param).new_context(**options)).new_page()
        page.set_default_timeout(30_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Content-Security" in line.text.replace(" ", "-") and faults.append(line.text))
        page.on("request", lambda sent: host in sent.url or sent.url.startswith("data:") or faults.append(sent.url))
        page.goto(printed + address.removeprefix("/"))
        page.wait_for_function("() => !document.URL.includes('@') && document.readyState === 'complete'")
        return page

    with ExitStack() as contexts:
        yield open_page
    assert not faults


@pytest.fixture(scope="package")
def pets(tmp_path_factory):
    """A daemon whose root has 30 square cats, 20 dogs that are wider and wider, and 160 strays with no caption."""
    root = tmp_path_factory.mktemp("pets")
    for number in range(30):
        write_image(root / f"cats/{number:02}.png", 1024, 1024)
        write(root / f"cats/{number:02}.txt", "cat, " + ("sitting" if number % 3 else "asleep"))
    for number in range(20):
        write_image(root / f"dogs/big/d{number:02}.png", 2100 + 100 * (number // 2), 512)
        write(root / f"dogs/big/d{number:02}.txt", "dog, sitting")
    for number in range(160):
        write_image(root / f"cats/s{number:03}.png", 512, 2048)
    daemon = Daemon(tmp_path_factory.mktemp("daemon"), root).wait_ready()
    daemon.dir = root
    yield daemon
    daemon.stop()
    assert "Traceback" not in daemon.log
