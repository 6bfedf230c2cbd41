"""Decide which links to folders are entered. Folders that all link to each other have more paths than could be kept."""

from dsindex.names import is_within
from dsindex.wording import counted

from .node import Node

# A link that lies behind another link is entered only while its target has fewer such paths to it.
MAX_NESTED_PATHS = 32


class LinkLimit:
    def __init__(self, root: str) -> None:
        self._root = root
        self._entered: dict[str, set[Node]] = {}
        self._cut: set[Node] = set()

    def judge(self, link: Node) -> None:
        """Set its `is_loop` and `is_cut`."""
        above = list(link.lineage())[1:]
        link.is_cut = False
        link.is_loop = any(is_within(folder.real, link.real) for folder in above)
        if not link.is_loop and any(folder.is_link for folder in above[:-1]):
            entered = {each for each in self._entered.get(link.real, ()) if each.served and each.real == link.real}
            link.is_loop = link.is_cut = link not in entered and len(entered) >= MAX_NESTED_PATHS
            self._entered[link.real] = entered if link.is_cut else entered | {link}
        if link.is_cut:
            self._cut.add(link)

    @property
    def warning(self) -> str | None:
        self._cut = {link for link in self._cut if link.served and link.is_cut}
        if not self._cut:
            return None
        first = min(link.path for link in self._cut)
        return (
            f"{counted(len(self._cut), 'link is', 'links are')} not entered in {self._root}, such as {first}: "
            f"the limit is {MAX_NESTED_PATHS} ways to one folder through links within links. Remove or --ignore some."
        )
