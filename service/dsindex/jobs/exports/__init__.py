"""The registry of exports: files for trainers and tools that would rather read one than ask the daemon."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from dsindex.trainers.base import ListFormat, Trainer
from dsindex.trainers.registry import POLICIES, TRAINERS
from dsindex.wording import counted

from .. import JobError, retry_on_change
from ..atomic import refuse_stdout
from . import dinov2, tables, tfrecord_index, trainer_lists, wids
from .request import Request, write_list


class Export(NamedTuple):
    run: Callable[[Request], str]  # says what it wrote
    takes: tuple[str, ...] = ("caption_extension",)  # of the request's optional fields
    is_list: bool = True  # one file, which doesn't depend on where it lies
    is_of_images: bool = True


def _of_trainer(trainer: Trainer, format: ListFormat) -> Export:
    takes = "caption_extension", *["policy"] * bool(format.bucket_config), *["videos"] * format.takes_videos
    return Export(partial(trainer_lists.export, trainer, format), takes)


FORMATS = {
    **{name: _of_trainer(each, each.list_format) for name, each in TRAINERS.items() if each.list_format},
    "csv": Export(partial(write_list, tables.write_csv), ("caption_extension", "videos")),
    "jsonl": Export(partial(write_list, tables.write_jsonl), ("caption_extension", "videos")),
    "parquet": Export(partial(write_list, tables.write_parquet)),
    "dinov2": Export(dinov2.export, ("link_tree",), is_list=False),
    "tfrecord-index": Export(tfrecord_index.export, (), is_list=False, is_of_images=False),
    "wids": Export(wids.export, (), is_list=False, is_of_images=False),
}


def _taking(option: str) -> str:
    return " or ".join(f"`export {name}`" for name, each in FORMATS.items() if option in each.takes)


def export(format: str, request: Request) -> str:
    """An option that would do nothing is an error, so that nobody believes it took effect."""
    run, takes, is_list, is_of_images = FORMATS[format]
    if request.policy or not is_list:
        refuse_stdout(request.out, "This export")
    if request.policy and not ("policy" in takes and request.policy.get("policy") in POLICIES.keys() - TRAINERS):
        raise JobError(f"Bucket options are for {_taking('policy')} with --policy custom or --policy optimal.")
    if request.link_tree and "link_tree" not in takes:
        raise JobError(f"--link-tree is for {_taking('link_tree')}.")
    if request.caption_extension and "caption_extension" not in takes:
        raise JobError(f"`export {format}` writes no captions. Leave out --caption-extension.")
    if request.filters and not is_of_images:
        raise JobError(f"`export {format}` describes whole shards, and takes no filters. `dsindex pack` does.")
    takes_videos = "videos" in takes and not request.policy
    if request.videos and not takes_videos:
        raise JobError(f"--videos is for {_taking('videos')}, with no bucket options.")
    if is_list and not request.videos:
        found = request.client.buckets(request.dir, sync="none" if request.sync == "none" else "folders")
        if found["videos"] and takes_videos and not found["images"]:
            request = request._replace(videos=True)
        elif found["videos"]:
            hint = "--videos exports them." if takes_videos else "This export holds images only."
            request.warn(f"{counted(found['videos'], 'video is', 'videos are')} left out. {hint}")
    return retry_on_change(lambda: run(request))
