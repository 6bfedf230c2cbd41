"""dsindex dashboard"""

from urllib.parse import quote

from dsindex.own import choice
from dsindex_client import own

from .common import UrlOption, connect, say


def dashboard(url: UrlOption = None) -> None:
    """Print the address of the dashboard. For a daemon of yours it holds the token, so keep it to yourself."""
    url = choice.choose(url, None)
    with connect(url, None) as client:
        client.status()
    url = url if "://" in url or own.is_name(url) else f"http://{url}"
    # It starts no browser, whose command line other users could read.
    if info := own.all_running().get(url) if own.is_name(url) else own.at(url):
        url = info.url.replace("://", f"://dsindex:{quote(info.token, safe='')}@") if info.token else info.url
    say(f"{url.rstrip('/')}/")
