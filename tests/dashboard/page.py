"""What a visitor sees on the page."""

import html
import re
from urllib.parse import parse_qsl


def words(daemon, address="/"):
    """Without a browser."""
    body = daemon.get("/", **dict(parse_qsl(address.partition("?")[2]))).body.decode()
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", re.sub("</?code>", "", body))).split())


def names(page):
    return page.locator("figure .name").all_inner_texts()


def bars(page, section):
    return [" ".join(text.split()) for text in page.locator(f"#{section} .bar").all_inner_texts()]


def preview_widths(page):
    """Once all have been loaded."""
    load = "image => (image.loading = 'eager') && image.decode().then(() => image.naturalWidth, () => 0)"
    return page.locator("figure img").evaluate_all(f"images => Promise.all(images.map({load}))")


def wait_for_text(page, selector, text):
    page.locator(selector).filter(has_text=text).first.wait_for()


def follow(page, link):
    with page.expect_navigation():
        link.click()
