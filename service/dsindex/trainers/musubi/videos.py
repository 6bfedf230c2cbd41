"""What musubi-tuner's caching makes of each video of a dataset."""

from collections.abc import Iterable
from typing import NamedTuple

from dsindex.buckets import Bucketing, Histogram, Params
from dsindex.errors import Invalid
from dsindex.formats.video import Motion
from dsindex.model import Kind, Size
from dsindex.names import stem_of
from dsindex_client import Video
from dsindex_client.musubi_clips import FRAMEPACK, TARGET_FPS, Clip, Extraction

from ..base import DryRun, VideoUse
from . import buckets, files
from .dataset_file import extraction_in

USUAL = "wan"  # Without source_fps, all but FramePack cut alike.
NO_FRAME = "it is a folder with no frame that can be read"


class Cut(NamedTuple):
    """`kept` counts the frames that are left at the model's rate. `latents` maps each one's name to its frames."""

    video: Video
    bucket: Size
    kept: int
    clips: list[Clip]
    latents: dict[str, int]
    lacks_sections: bool  # FramePack stops at a clip that is shorter than one
    of_other_version: "Cut | None" = None  # where no version is given, and they differ


class Cuts(NamedTuple):
    cuts: list[Cut]
    unreadable: dict[str, str]  # path -> why

    @property
    def use(self) -> VideoUse:
        return VideoUse(
            videos=len(self.cuts),
            too_short=[cut.video.path for cut in self.cuts if not cut.clips],
            frames=sum(cut.kept for cut in self.cuts),
            frames_used=sum(_covered(cut.clips) for cut in self.cuts),
        )


def cut_all(run: DryRun) -> Cuts:
    """Raises Invalid where the clips can't be told."""
    extraction, model = extraction_in(run.dataset.settings), run.model or USUAL
    if run.model is None and extraction.source_fps:
        raise Invalid(
            f"With source_fps, the clips depend on the model. Give --architecture: one of {', '.join(TARGET_FPS)}."
        )
    if model not in TARGET_FPS:
        raise Invalid(f"dsindex knows how videos are cut for {', '.join(TARGET_FPS)}, but not for {model}.")
    ways, found = _ways_of_caching(run, model), Cuts([], {})
    choices = []
    for path, _ in files.sources_of(run):
        video = at(run, path)
        if isinstance(video, str):
            found.unreadable[path] = video
        else:
            choices.append([_cut(video, bucketing, extraction, model) for bucketing in ways])
    cached = run.folders.names(run.dataset.cache_dir or "")

    def evidence(cuts: Iterable[Cut]) -> int:
        return sum(name in cached for cut in cuts for name in cut.latents)

    usual = max(range(len(ways)), key=lambda way: evidence(cuts[way] for cuts in choices))
    for cuts in choices:
        chosen = max([cuts[usual], *cuts], key=lambda cut: evidence([cut]))
        others = [cut for cut in cuts if cut.bucket != chosen.bucket]
        found.cuts.append(chosen._replace(of_other_version=others[0] if others else None))
    return found


def _ways_of_caching(run: DryRun, model: str) -> list[Bucketing]:
    """Of the versions that it may be, the latest first. Before 0.3.5, caching always used buckets, and enlarged."""
    old = Params(resolution=str(run.dataset.policy["resolution"]), step=buckets.step_for(model))
    new = old.but(enable_bucket=run.dataset.policy["enable_bucket"], no_upscale=run.dataset.policy["no_upscale"])
    ways = [old] if files.is_old(run) else [new] if run.options.version else [new, old]
    return [buckets.build(params, Histogram.of([])) for params in ways]


def _cut(video: Video, bucketing: Bucketing, extraction: Extraction, model: str) -> Cut:
    bucket, clips = bucketing.place_one(Size(video.width, video.height))[0], extraction.clips(video.frames, model)
    names = {clip: extraction.latent_names(stem_of(video.path), clip, bucket, model) for clip in clips}
    latents = {name: clip.frames for clip in clips for name in names[clip]}
    lacks_sections = model == FRAMEPACK and not all(names.values())
    return Cut(video, bucket, extraction.kept(video.frames, model), clips, latents, lacks_sections)


def at(run: DryRun, path: str) -> Video | str:
    """Or else why it is none. A folder of images stands for a video. Raises Invalid if it has not been read."""
    if run.folders.is_folder(path):
        sizes = [run.read_header(frame).pixel_size for frame in run.folders.ending_in(path, files.IMAGE_EXTENSIONS)]
        return Video(path, *sizes[0], len(sizes), None, 0) if sizes and sizes[0] else NO_FRAME
    file = run.folders.read(path, Kind.VIDEO)
    if file.pixel_size:
        return Video(path, *file.pixel_size, **Motion.of(file)._asdict())
    if not file.error:
        raise Invalid(f"The daemon has not read {path}. It needs its `video` extra, and the file in one of its roots.")
    return file.error


def _covered(clips: list[Clip]) -> int:
    covered = end = 0
    for first, frames in sorted(clips):
        covered += max(0, first + frames - max(first, end))
        end = max(end, first + frames)
    return covered
