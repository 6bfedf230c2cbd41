"""dsindex sizes"""

from typing import Annotated

import typer

from . import common
from .common import connect, err, print_json, printable, say, warn_of_caveats


def sizes(
    paths: Annotated[list[str], typer.Argument(help="Image files.", metavar="PATH...")],
    exif: Annotated[str, typer.Option(help="apply swaps the sides of rotated images.")] = "ignore",
    as_json: common.JsonOption = False,
    sync: common.SyncOption = "none",
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Print the size of each image. Exits 1 if one has none."""
    with connect(url, maps) as client:
        report = client.size_report(paths, sync=sync, exif=exif)
    if as_json:
        print_json(report)
    else:
        for path, size in zip(paths, report["sizes"], strict=True):
            if size:
                print(f"{size[0]}x{size[1]}\t{printable(path)}")
            else:
                say(f"{path}: {report['misses'][path]}", "red", err)
        warn_of_caveats(report)
    raise typer.Exit(1 if report["misses"] else 0)
