"""Look, choose, set aside, and check again."""

import os
import signal
import socket
from contextlib import suppress

from dashboard.page import bars, follow, names, preview_widths, wait_for_text, words
from support.daemon import dsindex, wait_for
from support.files import write, write_image, write_npz


def choices(page):
    return [" ".join(text.split()[:-1]) for text in page.locator("#choices li").all_inner_texts()]


def saved(page, selector, downloads):
    """Playwright isn't told of all of Firefox's downloads."""
    before = set(downloads.iterdir())
    page.click(selector)

    def finished():
        with suppress(FileNotFoundError):
            new = (path for path in set(downloads.iterdir()) - before if path.suffix in ("", ".txt"))
            return page.title() and next((path for path in new if path.read_bytes().endswith(b"\n")), None)

    return wait_for(finished)


def test_a_picture_opens_large_with_all_that_is_known_of_it(serve, data, visit):
    write_npz(data / "a_0640x0480_flux.npz")
    write_image(data / "a.png", 3000, 300)
    write(data / "a.txt", caption := "a cat, " * 900 + "the end")
    write(data / "a.caption", "another")
    page = visit(serve(data))
    page.click("figure .frame")
    wait_for_text(page, "#large h2", "a.png")
    text = " ".join(page.inner_text("#large").split())
    for part in "3000×300", "2048×512", "60.0% lost", caption, "another", "stale_cache in a_0640x0480_flux.npz":
        assert part in text
    assert page.locator("#large img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 2048
    assert page.locator("#large .frame").bounding_box()["width"] > 0.6 * page.viewport_size["width"]
    page.reload()
    page.wait_for_selector("#large[open]")
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "open=" not in url)
    assert not page.is_visible("#large")


def test_arrow_keys_cross_pages_and_ticks_outlast_them(pets, visit, downloads):
    page = visit(pets, "/?order=name")
    page.locator("figure [data-tick]").first.check()
    page.locator("figure .frame").nth(22).click()
    wait_for_text(page, "#large h2", "22.png")
    for key in "ArrowRight", "ArrowRight", "ArrowRight", "Space", "ArrowLeft":
        page.keyboard.press(key)
    wait_for_text(page, "#ticks", "2 ticked")
    wait_for_text(page, "#large h2", "24.png")
    assert "25 of 210" in page.inner_text("#large nav")
    page.click("#close")
    page.wait_for_selector("#large", state="hidden")
    assert page.locator("figure:has(:checked) .name").all_inner_texts() == ["25.png"]
    follow(page, page.get_by_role("link", name="Last"))
    assert saved(page, "#save-ticked", downloads).read_text() == f"{pets.dir}/cats/00.png\n{pets.dir}/cats/25.png\n"


def test_a_saved_view_is_discarded_and_the_page_and_the_ticks_follow(serve, data, visit, downloads):
    for number in range(24):
        write_image(data / f"{number:02}.png", 64, 64)
    odd = ["z\nz.png", "caf\udce9 .png"]
    for name in odd:
        write(data / name, b"")
    page = visit(serve(data))
    follow(page, page.locator("#problems .bar", has_text="unreadable_image"))
    page.locator("figure [data-tick]").first.check()
    assert dsindex("discard", "--from", saved(page, "#save-view", downloads), "--yes").returncode == 0
    assert not any(os.path.exists(data / name) for name in odd) and len(list(data.glob("[0-9]*"))) == 24
    wait_for_text(page, "#empty", "Nothing passes")
    page.wait_for_selector("#ticks", state="hidden")


def test_each_choice_narrows_is_shown_and_can_be_taken_back_alone(pets, visit):
    page = visit(pets)
    follow(page, page.locator("#buckets .bar", has_text="1024×1024"))
    follow(page, page.locator("#tags .bar", has_text="sitting"))
    follow(page, page.locator("#folders li a", has_text="cats"))
    page.get_by_role("button", name="Show").dblclick()
    page.wait_for_selector("main:not([aria-busy])")
    assert choices(page) == [f"Folder {pets.dir}/cats", "With tags sitting", "Bucket 1024x1024"]
    assert (page.inner_text("#images"), page.inner_text("#captioned")) == ("20", "20")
    follow(page, page.locator("#choices a", has_text="sitting"))
    assert (len(choices(page)), page.inner_text("#images")) == (2, "30")
    for _ in range(2):
        page.go_back()
    wait_for(lambda: choices(page) == ["With tags sitting", "Bucket 1024x1024"])


def test_the_form_the_address_and_the_figures_agree(pets, visit):
    page = visit(pets, "/?policy=custom&sizes=512x512&no_upscale=1")
    assert (page.input_value("[name=sizes]"), bars(page, "buckets")) == ("512x512", ["512×512 210"])
    assert "no_upscale" not in page.url
    page.fill("[name=sizes]", "")
    page.press("[name=sizes]", "Enter")
    page.wait_for_url("**/*ratios=*")
    assert page.input_value("[name=ratios]").startswith("1:1,4:3")
    page.goto(pets.url + "/?no_upscale=1")
    assert page.is_checked("[name=no_upscale]")
    page.fill("[name=resolution]", "512")
    page.fill("[name=step]", "abc")
    page.press("[name=step]", "Enter")
    wait_for_text(page, "#fault-step", "Step should be a whole number")
    field, message = (page.locator(each).bounding_box() for each in ("[name=step]", "#fault-step"))
    assert 0 < message["y"] - field["y"] < 60 and "512×512 30" in bars(page, "buckets")


def test_odd_tags_and_folders_survive_the_form(serve, data, visit):
    write_image(data / "caf\udce9 /a.png", 64, 64)
    write(data / "caf\udce9 /a.txt", "two\nlines")
    write_image(data / "caf\udce9/b.png", 64, 64)
    page = visit(serve(data))
    follow(page, page.locator("#tags .bar"))
    follow(page, page.locator("figure .path"))
    page.fill("[name=resolution]", "512")
    page.press("[name=resolution]", "Enter")
    wait_for_text(page, "#buckets", "512×512")
    assert (names(page), len(choices(page))) == (["a.png"], 2)


def test_previews_load_when_the_daemon_is_back_and_one_that_hangs_gets_a_banner(serve, data, visit):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    write_image(data / "a.png", 40, 40)
    page = visit(daemon := serve(data, "--port", port))
    daemon.stop()
    page.evaluate("document.images[0].src += '&unseen'")
    assert preview_widths(page) == [0]
    page.wait_for_selector("#silent")
    daemon.start()
    wait_for(lambda: preview_widths(page) == [40])
    os.kill(daemon.process.pid, signal.SIGSTOP)
    page.wait_for_selector("#silent")


def test_a_failed_request_is_not_called_a_dead_daemon(pets, visit):
    page = visit(pets)
    page.route("**/?resolution=*", lambda route: route.fulfill(status=500, json={}))
    page.fill("[name=resolution]", "512")
    page.press("[name=resolution]", "Enter")
    page.wait_for_selector("#failed")
    assert not page.is_visible("#silent")


def test_the_new_target_of_a_link_shows_and_a_page_past_the_end_is_the_last(serve, data):
    target = write_image(data / "originals/a.dat", 40, 40, "PNG")
    (data / "a.png").symlink_to(target)
    daemon = serve(data, "--poll-interval", 3600)
    assert "40×40 →" in words(daemon)
    write_image(target, 90, 30, "PNG")
    wait_for(lambda: "90×30 →" in words(daemon, "/?start=48"))


def test_a_list_is_refused_if_a_filter_is_left_out_and_waits_for_all_problems(pets):
    assert pets.get("/dashboard/list", min_width="wide").status == 422
    listed = pets.get("/dashboard/list", problem="missing_caption", name="s01*", min_crop=0).body.decode().split()
    assert listed == [f"{pets.dir}/cats/s{number:03}.png" for number in range(10, 20)]
