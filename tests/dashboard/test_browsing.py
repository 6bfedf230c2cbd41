"""The gallery, and the page as a thing to move about in."""

import io
import re
import socket

import numpy as np
import pytest
from PIL import Image

from dashboard.page import bars, follow, names, preview_widths, wait_for_text, words
from support.daemon import wait_for
from support.files import image_bytes, write, write_image, write_npz, write_safetensors


def all_pages(daemon, **query):
    found, text = [], ""
    while not found or '"Next" href' in text:
        text = daemon.get("/", start=len(found), **query).body.decode()
        found += re.findall(r'class="name">(.*?)<', text)
    return found


def test_pages_hold_each_picture_once_with_the_worst_cropped_first_or_by_name(pets):
    by_crop, by_name = all_pages(pets), all_pages(pets, order="name")
    assert by_crop[:4] == ["d18.png", "d19.png", "d16.png", "d17.png"]
    assert by_name == [path.name for path in sorted(pets.dir.rglob("*.png"))]
    assert sorted(by_crop) == sorted(by_name)
    assert len(all_pages(pets, tag="sitting")) == 40


def test_a_bar_a_tag_and_a_filter_choose_pictures_and_the_address_holds_the_view(pets, visit):
    page = visit(pets)
    assert bars(page, "buckets") == ["512×2048 160", "1024×1024 30", "2048×512 20"]
    follow(page, page.locator("#tags .bar", has_text="sitting"))
    assert (page.inner_text("#images"), bars(page, "ratios")) == ("40", ["1:1 20", "4:1 20"])
    follow(page, page.locator("#ratios .bar", has_text="1:1"))
    assert names(page) == [f"{number:02}.png" for number in range(30) if number % 3]
    follow(page, page.locator("#choices a", has_text="1:1"))
    follow(page, page.locator("#buckets .bar", has_text="2048×512"))
    assert (len(names(page)), page.locator(".lost").count()) == (20, 20)
    page.click("#filters summary")
    page.fill("[name=min_width]", "3000")
    page.get_by_role("button", name="Filter").click()
    wait_for_text(page, "#pictures h2", "2 images")
    other = visit(pets, page.url.removeprefix(pets.url))
    assert (names(other), other.input_value("[name=tag]")) == (["d18.png", "d19.png"], "sitting")


def test_all_problems_of_a_kind_can_be_reached_with_their_pictures(pets, visit):
    assert all_pages(pets, problem="missing_caption") == [f"s{number:03}.png" for number in range(160)]
    page = visit(pets)
    follow(page, page.locator("#problems .bar", has_text="missing_caption"))
    follow(page, page.get_by_role("link", name="Last"))
    assert (names(page)[-1], preview_widths(page)) == ("s159.png", [80] * 16)


def test_a_root_and_its_sub_folders_keep_the_settings(pets, visit):
    page = visit(pets, "/?policy=onetrainer&resolution=768&tag=sitting")
    follow(page, page.locator("#roots .path"))
    assert page.locator("#folders li").all_inner_texts() == ["cats 20", "dogs 20"]
    for name in "dogs", "big":
        follow(page, page.locator("#folders li a", has_text=name))
    values = [page.input_value(f"[name={name}]") for name in ("dir", "policy", "resolution")]
    assert (values, page.inner_text("#images")) == ([f"{pets.dir}/dogs/big", "onetrainer", "768"], "20")
    follow(page, page.locator("#folders .way a").nth(1))
    assert page.inner_text("#images") == "40"
    assert pets.get("/", dir=pets.dir / "cat").status == 404


def test_after_back_the_form_and_the_figures_agree(pets, visit):
    page = visit(pets)
    page.fill("[name=resolution]", "512")
    page.press("[name=resolution]", "Enter")
    wait_for_text(page, "#buckets", "512×512")
    page.fill("[name=resolution]", "768")
    follow(page, page.locator("#folders li a").first)
    page.go_back()
    assert (page.input_value("[name=resolution]"), bars(page, "buckets")[1]) == ("512", "512×512 30")
    page.go_back()
    wait_for_text(page, "#buckets", "1024×1024")
    assert page.input_value("[name=resolution]") == ""


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("policy=custom&ratios=16:0", "Ratios: '16:0' is not a ratio"),
        ("policy=optimal&count=x", "Buckets should be a whole number."),
        ("policy=sd-scripts&resolution=2048", "needs Longest side (1024)"),
        ("min_ratio=wide", "Ratio from: 'wide' is not a ratio"),
        ("min_widht=5", "min_widht, which means nothing here"),
        ("min_width=2&max_width=1", "Width from (2) is above Width up to (1)"),
        ("policy=custom&ratios=4;3", "Write '4:3' for one ratio"),
        ("name=pano", "Try 'pano*'"),
        ("problem=missing_captions", "Did you mean 'missing_caption'?"),
    ],
)
def test_a_bad_value_is_explained_in_the_forms_words_and_the_rest_stays(pets, query, message):
    text = words(pets, f"/?{query}")
    assert message in text and "images 210" in text and "warning missing_caption 160" in text


def test_at_phone_width_all_can_be_read_without_a_pointer(pets, visit):
    page = visit(pets, "/?tag=sitting", viewport={"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    sizes = page.locator(".bar *, figcaption *").evaluate_all("all => all.map(each => getComputedStyle(each).fontSize)")
    assert min(float(size.removesuffix("px")) for size in sizes) >= 12
    assert page.locator("figure .path").first.inner_text() == f"{pets.dir}/dogs/big"
    page.locator("#buckets .bar").first.focus()
    page.keyboard.press("Tab")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert "20 images in the bucket 2048x512" in page.inner_text("#pictures h2")


def test_the_focus_stays_through_a_change_of_policy_and_through_an_update(serve, data, visit):
    write_image(data / "a.png", 100, 100)
    page = visit(serve(data))
    page.focus("[name=policy]")
    for _ in range(3):
        page.keyboard.press("ArrowDown")
    page.wait_for_selector("main:not([aria-busy])")
    fourth = page.locator("[name=policy] option").nth(3).inner_text()
    assert (page.input_value(":focus"), f"policy={fourth}" in page.url) == (fourth, True)
    page.locator("#ratios .bar").focus()
    write_image(data / "b.png", 100, 400)
    wait_for_text(page, "#ratios", "1:4")
    assert page.inner_text(":focus").split() == ["1:1", "1"]


def test_the_page_follows_a_removal_an_overwrite_and_a_linked_drive(serve, slow_drive, data, visit):
    write(data / "broken.png", b"")
    write_image(data / "a.bmp", 40, 40)
    drive = slow_drive()
    write_image(drive.backing / "b.png", 40, 40)
    (data / "linked").symlink_to(drive.path)
    page = visit(serve(data, "--poll-interval", 0.1))
    before = page.locator("figure img").first.get_attribute("src")
    (data / "broken.png").unlink()
    page.locator("#problems .bar", has_text="unreadable_image").wait_for(state="detached")
    Image.new("RGB", (40, 40), "red").save(data / "a.bmp")
    wait_for(lambda: page.locator("figure img").first.get_attribute("src") != before)
    drive.unmount()
    wait_for_text(page, "main .notice", "offline")
    slow_drive(backing=drive.backing, path=drive.path)
    page.locator("main .notice", has_text="offline").wait_for(state="detached")


def test_only_captions_of_images_count_and_the_policy_decides_what_is_an_error(serve, data):
    for name in "ab":
        write_image(data / f"{name}.png", 1024, 1024)
    write(data / "README.txt", "about")
    write_safetensors(data / "my_lora.safetensors")
    daemon = serve(data)
    assert "with captions 0 caches 0" in words(daemon)
    write(data / "a.txt", "")
    write(data / "b.txt", "a cat")
    write_npz(data / "a_1024x1024_flux.npz")
    write_safetensors(data / f"_latent_cache/b_{'x' * 22}.safetensors")
    daemon.client.sync(data)
    assert "with captions 1 caches 2" in words(daemon)
    for policy, severity in ("musubi", "warning"), ("sd-scripts", "error"):
        assert f"{severity} empty_caption 1" in words(daemon, f"/?policy={policy}")


def test_every_preview_is_a_picture_or_the_reason(serve, data):
    Image.fromarray(np.full((8, 8), 30_000, np.uint16)).save(data / "deep.png")
    Image.new("RGBA", (40, 40)).save(data / "clear.png")
    Image.new("L", (9000, 5000), 100).save(data / "large.jpg")
    Image.new("1", (9000, 5000)).save(data / "large.png")
    write(data / "cut.jpg", image_bytes(640, 640, "JPEG")[:2000])
    daemon = serve(data)

    def preview(name):
        return daemon.get("/dashboard/thumbnail", path=data / name).body

    for name, grey in {"deep.png": 117, "clear.png": 230, "large.jpg": 100}.items():
        assert np.array(Image.open(io.BytesIO(preview(name)))).mean() == pytest.approx(grey, abs=3), name
    assert (b"Too large" in preview("large.png"), b"Cut short" in preview("cut.jpg")) == (True, True)


def test_a_preview_is_read_from_the_drive_once(serve, slow_drive, visit):
    drive = slow_drive()
    for number in range(5):
        write_image(drive.backing / f"{number}.png", 40, 40)
    daemon = serve(drive.path, "--poll-interval", 3600)
    for opens in 5, 0:
        with drive.counting() as used:
            assert preview_widths(visit(daemon)) == [40] * 5
        assert used["open"] == opens


def test_a_stopped_daemon_shows_at_any_height_and_a_new_token_is_asked_for_once(serve, data, visit):
    for number in range(24):
        write_image(data / f"{number}.png", 40, 40)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    daemon = serve(data, "--port", port, token="first")
    page = visit(daemon)
    preview_widths(page)
    page.locator("figure").last.scroll_into_view_if_needed()
    daemon.stop()
    page.wait_for_selector("#silent")
    assert page.locator("#silent").bounding_box()["y"] == 0
    assert "grayscale" in page.locator("#roots").evaluate("roots => getComputedStyle(roots).filter")
    challenges = []
    page.on("response", lambda response: challenges.append(response.headers.get("www-authenticate")))
    serve(data, "--port", port, token="second")
    page.wait_for_selector("#refused")
    page.wait_for_selector("#silent", state="hidden")
    assert set(challenges) == {"Bearer"}


def test_a_root_with_only_shards_shows_their_samples_and_counts_no_index(serve, data, tmp_path):
    for number in range(3):
        write_image(tmp_path / f"loose/{number}.png", 64, 64)
    daemon = serve(data, tmp_path / "loose")
    assert daemon.run("pack", "litdata", tmp_path / "loose", "--out", data / "set").returncode == 0
    daemon.client.sync(data)
    text = words(daemon.wait_ready(), f"/?dir={data}")
    assert "1024×1024 3" in text and "1 shard, 3 samples" in text and "1 shard ·" in text and "No images" not in text
