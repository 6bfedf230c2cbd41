"""The dashboard, over HTTP and in browsers."""

import io

from PIL import Image

from dashboard.page import bars, follow, names, preview_widths, wait_for_text, words
from dsindex.trainers.registry import POLICIES
from support.daemon import wait_for
from support.files import write, write_image
from support.videos import write_video

MARKUP = "<img src=x onerror=alert(1)>\"'&{{7*7}}"


def test_page_works_behind_the_token_and_shows_names_and_captions_as_text(serve, data, visit):
    write_image(data / f"{MARKUP}.png", 800, 100)
    write(data / f"{MARKUP}.txt", f"</span><script>alert(2)</script>{MARKUP}")
    write_image(data / "caf\udce9 #1+%41.png", 100, 600)
    write_image(data / "square.png", 64, 64)
    write(data / f"{MARKUP}/{MARKUP}.jpg", b"")
    daemon = serve(data, token="secret")
    for route in ("/", "/dashboard/roots", "/dashboard/thumbnail", "/dashboard/live.js"):
        assert daemon.get(route, authorized=False).status == 401
    page = visit(daemon)
    assert page.inner_text("#images") == "3"
    assert page.locator("#buckets .bar").count() == page.locator("#ratios .bar").count() == 3
    assert page.locator("figure .name").all_inner_texts() == [f"{MARKUP}.png", "caf\ufffd #1+%41.png", "square.png"]
    assert page.locator("figure .caption").first.inner_text() == f"</span><script>alert(2)</script>{MARKUP}"
    assert preview_widths(page) == [320, 53, 64]
    # 8:1 in a 4:1 bucket keeps the middle half.
    assert page.locator(".kept").first.get_attribute("d") == "M200.0 0.0h400.0v100.0h-400.0z"
    follow(page, page.locator("#tags .bar"))
    assert names(page) == [f"{MARKUP}.png"]
    follow(page, page.locator("#choices li a"))
    follow(page, page.locator("#problems .bar", has_text="unreadable_image"))
    assert (page.inner_text("figure .path"), names(page)) == (f"{data}/{MARKUP}", [f"{MARKUP}.jpg"])


def test_policy_controls_redraw_the_page_and_a_bad_value_is_explained(serve, data, visit):
    write_image(data / "a.png", 200, 100)
    write_image(data / "b.png", 100, 100)
    page = visit(serve(data))
    assert not page.is_visible("[name=ratios]")
    page.select_option("[name=policy]", "custom")
    page.fill("[name=ratios]", "1:1")
    page.press("[name=ratios]", "Enter")
    wait_for(lambda: bars(page, "buckets") == ["1024×1024 2"])
    assert "musubi's 65" in page.inner_text(".figures")
    page.fill("[name=resolution]", MARKUP[:20])
    page.get_by_role("button", name="Show").click()
    wait_for_text(page, "#fault-resolution", "is not a size")
    assert page.input_value("[name=resolution]") == MARKUP[:20]


def test_page_follows_the_dataset_from_empty_to_offline_to_a_stopped_daemon(serve, data, tmp_path, visit):
    daemon = serve(data)
    page = visit(daemon)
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


def test_the_users_own_dashboard_works_from_the_printed_address_and_drops_its_token(user, data, visit):
    write_image(data / "a.png", 800, 100)
    user.run("buckets", data)
    page = visit(user)
    page.fill("[name=resolution]", "512")
    page.press("[name=resolution]", "Enter")
    wait_for_text(page, "#buckets", "1024×256")
    assert page.url == page.evaluate("document.URL") == f"{user.card['url']}/?resolution=512"
    write_image(data / "b.png", 100, 800)
    wait_for(lambda: page.inner_text("#images") == "2" and all(preview_widths(page)))
    user.run("stop")
    wait_for_text(page, "#silent:visible", "dsindex dashboard")


def test_the_page_loads_under_every_policy_with_two_roots(serve, data, tmp_path, visit):
    write_image(data / "10_cat/a.png", 200, 100)
    write_image(tmp_path / "other/b.png", 100, 100)
    page = visit(serve(data, tmp_path / "other"))
    for policy in POLICIES:
        page.select_option("[name=policy]", policy)
        page.wait_for_url(f"**/?policy={policy}*")
        assert (len(bars(page, "buckets")), page.locator(".notice.error, .banner:visible").count()) == (2, 0), policy
        assert page.is_visible("[name=min_ar]") == (policy == "diffusion-pipe")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_folders_with_repeats_and_no_captions_are_no_classes(serve, data):
    for name in "10_cat/a.png", "5_dog/b.png":
        write_image(data / name, 1024, 1024)
    text = words(serve(data))
    assert "with captions 0 caches 0" in text and "missing_caption 2" in text


def test_each_empty_state_says_what_to_type(serve, data, tmp_path):
    text = words(daemon := serve("--allow-new-roots"))
    assert "Roots none" in text and "Run dsindex roots add FOLDER" in text
    (drive := tmp_path / "my drive").mkdir()
    daemon.client.add_root(drive)
    daemon.client.sync(drive)
    drive.rmdir()
    wait_for(lambda: f"run dsindex roots remove '{drive}'" in words(daemon))
    write(data / "a.png", b"")
    daemon = serve(data)
    assert f"run dsindex check {data}" in words(daemon)
    refused = daemon.get("/", authorized=False, headers={"Accept": "text/html"})
    assert (refused.status, refused.body[:9], b"dsindex dashboard" in refused.body) == (401, b"This page", True)


def test_videos_show_a_frame_each_and_a_plot_of_lengths(serve, data, visit):
    for number in range(26):
        write_video(data / f"{number:02}.{'mkv' if number % 2 else 'mp4'}", 5 + number % 3, caption=MARKUP)
    page = visit(serve(data))
    assert bars(page, "lengths") == ["5 9", "6 9", "7 8"]
    assert (page.locator("#videos figure").count(), page.locator("#empty").count()) == (24, 0)
    page.get_by_role("link", name="Next").click()
    page.wait_for_url("**/*videos=24*")
    assert page.locator("#videos .caption").all_text_contents() == [MARKUP] * 2
    assert preview_widths(page) == [64, 64]
    follow(page, page.locator("#lengths .bar").last)
    assert names(page) == [f"{number:02}.{'mkv' if number % 2 else 'mp4'}" for number in range(2, 26, 3)]
