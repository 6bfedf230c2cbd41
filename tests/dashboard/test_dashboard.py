"""The dashboard, over HTTP and in headless Chromium."""

import io
import shutil

import pytest
from PIL import Image

from support.daemon import wait_for
from support.files import write, write_image
from support.videos import write_video

MARKUP = "<img src=x onerror=alert(1)>\"'&{{7*7}}"
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", *QUIET])


@pytest.fixture
def visit(browser):
    """visit(daemon) opens the page. A script error, a dialog or a request to anywhere else fails the test."""
    contexts, faults = [], []

    def open_page(daemon, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(daemon.url) or faults.append(request.url))
        page.goto(daemon.url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def preview_widths(page):
    return page.locator("figure img").evaluate_all("images => images.map(image => image.naturalWidth)")


def test_page_works_behind_the_token_and_shows_names_and_captions_as_text(serve, data, visit):
    write_image(data / f"{MARKUP}.png", 800, 100)
    write(data / f"{MARKUP}.txt", f"</span><script>alert(2)</script>{MARKUP}")
    write_image(data / "caf\udce9 #1+%41.png", 100, 600)
    write_image(data / "square.png", 64, 64)
    write(data / f"{MARKUP}/{MARKUP}.jpg", b"")
    daemon = serve(data, token="secret")
    for route in ("/", "/dashboard/roots", "/dashboard/thumbnail", "/dashboard/live.js"):
        assert daemon.get(route, headers={}).status == 401
    page = visit(daemon, http_credentials={"username": "", "password": "secret"})
    assert page.inner_text("#images") == "3"
    assert page.locator("#buckets .bar").count() == page.locator("#ratios .bar").count() == 3
    assert page.locator("figure .name").all_inner_texts() == [f"{MARKUP}.png", "caf\ufffd #1+%41.png"]
    assert page.locator("figure .caption").first.inner_text() == f"</span><script>alert(2)</script>{MARKUP}"
    assert preview_widths(page) == [320, 53]
    # 8:1 in a 4:1 bucket keeps the middle half.
    assert page.locator(".kept").first.get_attribute("d") == "M200.0 0.0h400.0v100.0h-400.0z"
    page.click("#unreadable_image summary")
    assert f"{data}/{MARKUP}/{MARKUP}.jpg" in page.inner_text("#unreadable_image")


def test_policy_controls_redraw_the_page_and_a_bad_value_is_explained(serve, data, visit):
    write_image(data / "a.png", 200, 100)
    write_image(data / "b.png", 100, 100)
    page = visit(serve(data))
    assert not page.is_visible("[name=ratios]")
    with page.expect_navigation():
        page.select_option("[name=policy]", "custom")
    page.fill("[name=ratios]", "1:1")
    with page.expect_navigation():
        page.click("button")
    assert page.locator("#buckets title").all_text_contents() == ["1024×1024: 2 images, mean crop 25.0%"]
    assert "musubi's 65" in page.inner_text(".figures")
    for policy in ("optimal", "diffusion-pipe", "ai-toolkit", "onetrainer", "sd-scripts"):
        with page.expect_navigation():
            page.select_option("[name=policy]", policy)
        assert page.locator("#buckets .bar").count() == 2
        assert page.is_visible("[name=min_ar]") == (policy == "diffusion-pipe")
    page.fill("[name=resolution]", MARKUP[:20])
    with page.expect_navigation():
        page.click("button")
    assert "is not a size" in page.inner_text("main")
    assert page.input_value("[name=resolution]") == MARKUP[:20]


def test_page_follows_the_dataset_from_empty_to_offline_to_a_stopped_daemon(serve, data, tmp_path, visit):
    daemon = serve(data)
    page = visit(daemon, color_scheme="dark")
    assert page.is_visible("#empty")
    write_image(data / "a.png", 800, 100)
    page.wait_for_selector("figure img")
    data.rename(tmp_path / "away")
    page.wait_for_selector("#roots .badge.offline")
    page.wait_for_selector("main .notice:has-text('offline')")
    assert (page.inner_text("#images"), preview_widths(page)) == ("1", [])
    daemon.stop()
    page.wait_for_selector("#silent")


def test_page_shows_progress_while_the_drive_is_still_being_read(serve, slow_drive):
    drive = slow_drive("hdd")
    for number in range(2000):
        write_image(drive.backing / f"{number}.png", 8, 8)
    daemon = serve(drive.path, ready=False)
    wait_for(lambda: daemon.root()["pending"] > 100)
    reply = daemon.get("/")
    assert reply.status == 200
    assert b"<progress value=" in reply.body and b"Still indexing" in reply.body


def test_only_indexed_images_inside_the_roots_are_previewed_or_quoted(serve, data, tmp_path):
    write_image(data / "turned.jpg", 800, 100, orientation=6)
    write(data / "turned.caption", "an inside caption")
    write_image(data / ".hidden.png", 8, 8)
    write_image(data / "image.dat", 8, 8, "PNG")
    (data / "link.png").symlink_to(write_image(tmp_path / "outside.png", 900, 100))
    (data / "link.txt").symlink_to(write(tmp_path / "outside.txt", "private words"))
    daemon = serve(data)
    for exif, size in (("ignore", (320, 40)), ("apply", (40, 320))):
        reply = daemon.get("/dashboard/thumbnail", path=data / "turned.jpg", exif=exif)
        assert Image.open(io.BytesIO(reply.body)).size == size
    for name in ("link.png", "../outside.png", ".hidden.png", "image.dat", "turned.caption", "none.png", ""):
        assert daemon.get("/dashboard/thumbnail", path=f"{data}/{name}").status == 404, name
    reply = daemon.get("/")
    assert b"link.png" in reply.body and b"an inside caption" in reply.body
    assert b"private words" not in reply.body
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_folder_box_narrows_the_page_and_the_worst_crops_come_first(serve, data):
    for number in range(20):
        write_image(data / f"a/mild{number}.png", 500, 100)
    write_image(data / "a/z/worst.png", 900, 100)
    write_image(data / "ab/other.png", 2000, 100)
    daemon = serve(data)
    page = daemon.get("/", dir=f"{data}/a/").body.decode()
    assert page.count("<figure>") == 12 and "other.png" not in page
    assert page.index("worst.png") < page.index("mild")
    assert daemon.get("/", dir=data / "none").status == 404


def test_the_address_that_the_command_prints_opens_the_users_own_dashboard(user, data, browser):
    write_image(data / "a.png", 800, 100)
    user.run("buckets", data)
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(user.run("dashboard").stdout.strip())
        assert page.inner_text("#images") == "1"
        write_image(data / "b.png", 100, 800)
        wait_for(lambda: page.inner_text("#images") == "2" and all(preview_widths(page)))


def test_videos_show_a_frame_each_and_a_plot_of_lengths(serve, data, visit):
    for number in range(26):
        write_video(data / f"{number:02}.{'mkv' if number % 2 else 'mp4'}", 5 + number % 3, caption=MARKUP)
    page = visit(serve(data))
    assert page.locator("#lengths .bar title").all_text_contents() == [
        "5 frames: 9 videos",
        "6 frames: 9 videos",
        "7 frames: 8 videos",
    ]
    assert (page.locator("#videos figure").count(), page.locator("#empty").count()) == (24, 0)
    page.get_by_role("link", name="Next").click()
    page.wait_for_url("**/*videos=24*")
    assert page.locator("#videos .caption").all_text_contents() == [MARKUP] * 2
    wait_for(lambda: page.locator("#videos img").evaluate_all("all => all.map(i => i.naturalWidth)") == [64, 64])
