"""dsindex find"""

import json
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, cast

import typer
from pydantic import ValidationError

from dsindex import filters as declared
from dsindex.errors import Invalid
from dsindex.jobs import JobError
from dsindex.jobs import find as job
from dsindex.jobs.check.config import ConfigCheck
from dsindex_client import Client, Filters, Image, Policy, Sync, Video
from dsindex_client.client import listed
from dsindex_client.records import Json

from . import common
from .checking import DirArgument, refuse_if_faulty
from .common import connect, err, print_paths, say, warn_of_caveats
from .filters import takes_filters
from .policy import takes_policy
from .trainer import TrainerOptions, takes_trainer


@takes_policy()
@takes_filters
@takes_trainer
def find(
    policy: Policy,
    filters: Filters,
    trainer: TrainerOptions,
    dir: DirArgument = None,
    null: Annotated[bool, typer.Option("-0", "--null", help="End each path with a NUL, for xargs -0.")] = False,
    recursive: common.RecursiveOption = True,
    as_json: common.JsonOption = False,
    sync: common.ReportSyncOption = None,
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Print the paths of the images and videos that pass the filters. Exits 1 if a caption could not be judged."""
    if null and as_json:
        raise typer.BadParameter("Give -0 or --json, not both.")

    def show(records: Iterable[Image | Video]) -> None:
        _print_array(records) if as_json else print_paths((each.path for each in records), "\0" if null else "\n")

    if setup := trainer.setup(dir, cast(Policy, {key: value for key, value in policy.items() if key != "exif"})):
        with connect(url, maps, also=setup.folders, is_report=False) as client:
            records, remarks = _of_config(ConfigCheck(client, sync, setup), filters, policy.get("exif"))
        show(records)
    else:
        run = {
            name: value for name in ("model", "caption_extension", "batch_size") if (value := getattr(trainer, name))
        }
        with connect(url, maps, dir, is_report=False) as client:
            remarks = {}
            show(_of_folder(client, dir or ".", {"recursive": recursive, **policy, **run}, filters, sync, remarks))
    warn_of_caveats(remarks)
    if why := declared.Filters.model_validate(filters).why_none_pass:
        say(why, "yellow", err)
    raise typer.Exit(1 if remarks.get("unread_captions") else 0)


def _of_config(check: ConfigCheck, filters: Filters, exif: str | None) -> job.Found:
    refuse_if_faulty(check, "Nothing is listed")
    try:
        return job.find(check, declared.Filters.model_validate(filters), apply_exif=exif == "apply")
    except Invalid as error:
        raise JobError(str(error)) from error
    except ValidationError as error:
        raise JobError(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.") from error


def _of_folder(
    client: Client, dir: str, query: dict[str, Any], filters: Filters, sync: Sync | None, remarks: Json
) -> Iterator[Image | Video]:
    """It fills in the `remarks`."""
    yield from listed(client, Image, dir, filters, query | {"sync": sync}, remarks)
    there = client.buckets(dir, recursive=query["recursive"], sync="none")
    if (there["videos"] or there["unreadable_videos"]) and not there["skipped_videos"]:
        unread_captions = remarks.get("unread_captions", 0)
        yield from listed(client, Video, dir, filters, query | {"sync": sync}, remarks)
        remarks["unread_captions"] = remarks.get("unread_captions", 0) + unread_captions
    if "problem" in filters:  # They are listed, if they have it.
        del remarks["unreadable_images"], remarks["unreadable_videos"]


def _print_array(records: Iterable[Image | Video]) -> None:
    """As they come, one to a line."""
    place = -1
    for place, record in enumerate(records):
        print(",\n" if place else "[\n", json.dumps(record._asdict()), sep="", end="")
    print("\n]" if place >= 0 else "[\n]")
