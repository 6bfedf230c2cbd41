"""The checks that both sd-scripts and musubi-tuner need."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence

from dsindex import remedies
from dsindex.buckets import Bucketing, faults
from dsindex.formats import captions, images, video
from dsindex.formats.caches.contents import Contents
from dsindex.model import Problem, Size

from . import Sources, Verdict
from .bucket_keys import place

EMPTY = "empty_dataset"
UNFIT = "unfit_cache"


def open_image(path: str, sources: Sources, verdict: Verdict) -> Size | None:
    """Its size, if the trainer can open it."""
    verdict.taken.add(path)
    verdict.opened.add(path)
    if not (header := sources.header(path)):
        return None
    if why := images.why_refused(header.pixel_size):
        verdict.fail(path, "too_many_pixels", why, images.SCALE_DOWN)
    return header.pixel_size


def open_caption(path: str, sources: Sources, verdict: Verdict, *, minds: Collection[str]) -> bytes | None:
    """`minds` holds those of `empty_caption` and `caption_lines` that are worse for this trainer than for the other."""
    verdict.taken.add(path)
    content = sources.caption(path)
    for fault in captions.FAULTS if content is not None else ():
        if (fault.kind != captions.HAS_MORE_LINES or fault.kind in minds) and (message := fault.find(content or b"")):
            is_tolerated = fault.kind == "empty_caption" and fault.kind not in minds
            severity = "warning" if is_tolerated else fault.severity
            verdict.problems.append(Problem(path, fault.kind, severity, message, fault.remedy))
    return content


def open_cache(path: str, sources: Sources, verdict: Verdict) -> Contents | None:
    verdict.opened.add(path)
    contents = sources.cache(path)
    if isinstance(contents, str):
        verdict.fail(path, "corrupt_cache", f"The cache can't be used: {contents}.", remedies.CACHE_AGAIN)
        return None
    return contents


def badly_placed(sizes: Mapping[str, Size], bucketing: Bucketing) -> Iterator[Problem]:
    found, placed = place(bucketing, sizes.values())
    for fault in (faults.NO_BUCKET, faults.TINY):
        faulty = set(fault.sizes(found, placed))
        yield from (fault.problem(path, size) for path, size in sizes.items() if size in faulty)


def uncaptioned(dir: str, paths: Sequence[str], total: int, extension: str, effect: str) -> Iterator[Problem]:
    """`paths` are those of the folder's `total` images that have no caption."""
    remedy = f"Write captions, or correct caption_extension. Without one, {effect}."
    if paths and len(paths) == total:
        yield Problem.warning(dir, "missing_caption", f"No image in this folder has a {extension} caption.", remedy)
    else:
        yield from (
            Problem.warning(path, "missing_caption", f"It has no {extension} caption.", remedy) for path in paths
        )


def passed_over(dir: str, extensions: Sequence[str], used: Collection[str], sources: Sources) -> Iterator[Problem]:
    """What lies in a dataset's folder, and isn't listed. `used` holds the absolute paths of all its folders."""
    is_video = video.is_video(extensions[0])
    nouns, alike = (
        ("videos", video.EXTENSIONS) if is_video else ("images", (*images.EXTENSIONS, *images.UNREAD_EXTENSIONS))
    )
    listed = set(sources.listed(dir, extensions))
    for name in sources.folder(dir):
        path, extension = os.path.join(dir, name), os.path.splitext(name)[1]
        if path in listed or extension[1:].lower() not in alike or name.startswith("._"):
            continue
        if name.startswith("."):
            what, remedy = "names that start with a dot", "Rename it."
        elif extension.lower() in extensions:
            what, remedy = f"{extension} files", "Write the extension in lower case."
        else:
            what, remedy = f"{extension} files", "Convert it to PNG or JPEG."
        yield Problem.warning(path, "skipped_by_trainer", f"The trainer passes over {what} without a word.", remedy)
    for folder in sources.sub_folders(dir):
        if not any(is_within(other, folder) for other in used) and sources.holds(folder, extensions):
            message = f"The trainer doesn't look into sub-folders, so the {nouns} here are left out."
            yield Problem.warning(
                folder, "skipped_folder", message, "Name it in the dataset file, if they should train."
            )
    if not listed:
        yield Problem.warning(dir, EMPTY, why_empty(dir, nouns, sources), "Correct the path.")


def why_empty(dir: str, nouns: str, sources: Sources) -> str:
    if sources.is_folder(dir):
        return f"It holds no {nouns} that the trainer takes."
    return "There is no such folder." + ("" if os.path.isabs(dir) else f" It was looked for from {os.getcwd()}.")


def is_within(absolute: str, dir: str) -> bool:
    return os.path.join(absolute, "").startswith(os.path.join(os.path.abspath(dir), ""))


def unfit(shapes: Mapping[str, Size], wanted: Size | None, stride: int, can_mix: bool) -> Iterator[Problem]:
    """`shapes` holds one bucket's latents, in cells, made or still to be. If two `can_mix` in a batch, it fails."""
    stops = can_mix and len(set(shapes.values())) > 1
    for path, shape in shapes.items():
        if shape != wanted and (wanted or stops):
            made = f"It was made at {shape.width * stride}x{shape.height * stride}"
            now = f", but its bucket is now {wanted.width * stride}x{wanted.height * stride}." if wanted else "."
            effect = "A batch with another size in it stops the run." if stops else "The trainer uses it all the same."
            yield Problem(
                path, UNFIT, "error" if stops else "warning", f"{made}{now} {effect}", remedies.CACHE_AGAIN_IF_UNUSED
            )
