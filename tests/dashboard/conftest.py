import shutil

import pytest

# The headless shell opens a page soonest.
PROGRAMS = ["chromium-headless-shell", "chromium", "chromium-browser"]
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (program := next(filter(None, map(shutil.which, PROGRAMS)), None)):
        pytest.skip("needs chromium on PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", *QUIET])


@pytest.fixture
def visit(browser):
    """visit(daemon) opens the page. A script error, a dialog or a request to anywhere else fails the test."""
    contexts, faults = [], []

    def open_page(daemon, address="", **options):
        contexts.append(browser.new_context(http_credentials={"username": "", "password": daemon.token}, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(daemon.url) or faults.append(request.url))
        page.goto(daemon.url + address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
