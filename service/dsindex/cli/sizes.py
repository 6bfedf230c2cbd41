"""dsindex sizes"""

import os
from typing import Annotated

import typer

from dsindex_client.errors import OUTSIDE

from . import common
from .common import connect, err, print_json, say, warn_of_caveats
from .printable import printable

_FOLDER = "a folder. `dsindex buckets` sums up its sizes, and `dsindex find` lists its images."


def sizes(
    paths: Annotated[list[str], typer.Argument(help="Images or videos.", metavar="PATH...")],
    exif: common.ExifOption = "ignore",
    as_json: common.JsonOption = False,
    sync: common.ReportSyncOption = None,
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Print the size of each image or video. Exits 1 if one has none."""
    with connect(url, maps, is_report=False) as client:
        report = client.size_report(paths, sync=sync, exif=exif)
    report["misses"] |= dict.fromkeys(filter(os.path.isdir, report["misses"]), _FOLDER)
    if as_json:
        print_json(report)
    else:
        for path, size in zip(paths, report["sizes"], strict=True):
            if size:
                print(f"{size[0]}x{size[1]}\t{printable(path)}")
            else:
                say(f"{path}: {report['misses'][path]}", "red", err)
        if OUTSIDE in report["misses"].values():
            say("`dsindex roots add DIR` has the daemon serve a folder.", "dim", err)
        warn_of_caveats(report)
    raise typer.Exit(1 if report["misses"] else 0)
