"""dsindex dashboard"""

from dsindex.own import choice
from dsindex_client import own

from .common import UrlOption, connect, say


def dashboard(url: UrlOption = None) -> None:
    """Print the address of the dashboard. That of your own daemon holds its token, so keep it to yourself."""
    url = choice.choose(url, None)
    with connect(url, None) as client:
        client.status()
    # It starts no browser, whose command line other users could read.
    if url == own.URL and (card := own.running()):
        url = card.url.replace("://", f"://dsindex:{card.token}@")
    say(f"{url if '://' in url else 'http://' + url}/")
