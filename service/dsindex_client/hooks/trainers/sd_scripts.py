"""kohya-ss/sd-scripts: listings, captions, sizes and cache checks come from the index.

Sizes are the ones that the trainer's own `imagesize` would give, errors included,
because they end up in cache names. A cache that the index calls missing or
unfit is checked again on the drive: some rank may have written it since.
"""

import functools
import glob
import io
import os
import pathlib
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ...records import Entry
from ..overlay import Overlay, Swaps, replace, require, surround, swapped
from ..run import Run
from ..view import View

_DATASETS = ("DreamBoothDataset", "FineTuningDataset", "ControlNetDataset")
_CACHE_CHECKS = ("is_disk_cached_latents_expected", "is_disk_cached_outputs_expected")
# In other formats, readers disagree about rotation. The trainer reads those headers itself.
_PLAIN_FORMATS = ("PNG", "JPEG", "MPO", "WEBP")

# The headers of two 300x200 images, to learn how the installed `imagesize` reads such files.
_EXTENDED_WEBP = struct.pack("<4sI8sIIHxHx", b"RIFF", 22, b"WEBPVP8X", 10, 0, 299, 199)
_EXIF = b"Exif\0\0MM" + struct.pack(">HIHHHIHHI", 42, 8, 1, 0x0112, 3, 1, 6, 0, 0)
_FRAME = struct.pack(">HHBHHB3x", 0xFFC0, 11, 8, 200, 300, 1)
_ROTATED_JPEG = struct.pack(">HHH", 0xFFD8, 0xFFE1, len(_EXIF) + 2) + _EXIF + _FRAME + b"\xff\xd9"


@functools.cache
def _view(run: Run) -> View:
    return View(run, "sd-scripts", kinds=("image", "caption", "cache"))


def patch(module: Any, run: Run) -> None:
    if module.__name__ == "library.train_util":
        _patch_datasets(module, _view(run))
    elif module.__name__ == "library.config_util":
        _patch_builders(module, _view(run))
    elif module.__name__.startswith("library.strategy_"):
        _patch_strategies(module, _view(run))


def _patch_datasets(module: Any, view: View) -> None:
    require(module, "glob.glob", "os.path", "imagesize.get", "glob_images", *_DATASETS)
    require(module, "BaseDataset.get_image_size", "DatasetGroup.set_max_train_steps")
    if any(getattr(module, name).__module__ != module.__name__ for name in ("BaseDataset", *_DATASETS)):
        raise LookupError("its datasets have moved to another module")

    @contextmanager
    def building() -> Iterator[None]:
        files = _Files(view)
        path = Overlay(os.path, isdir=files.isdir, isfile=files.isfile)
        names = {"glob": Overlay(glob, glob=view.glob), "os": Overlay(os, path=path), "open": files.open}
        with view.set_up(), swapped([(vars(module), names)]):
            yield

    def start_training(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        view.finish()  # Every training script makes this call once its caches are checked.
        return original(*args, **kwargs)

    sizes = {"imagesize": Overlay(module.imagesize, get=_size_reader(view, module))}
    for name in _DATASETS:
        surround(getattr(module, name), "__init__", building)
    surround(module.BaseDataset, "get_image_size", lambda: swapped([(vars(module), sizes)]))
    replace(module.DatasetGroup, "set_max_train_steps", start_training)


class _Files:
    """What a dataset's constructor asks about folders and captions."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._isfile_on_drive = functools.cache(os.path.isfile)

    def isdir(self, path: Any) -> bool:
        if isinstance(path, str) and path and self._view.has_folder(path):
            return True
        return os.path.isdir(path)

    def isfile(self, path: Any) -> bool:
        if not isinstance(path, str) or path.endswith(".json"):  # The trainer writes metadata_cache.json.
            return os.path.isfile(path)
        if self._view.has_fetched(os.path.dirname(path)):
            return self._view.is_a("file", path)
        # The second guess at a caption's name can land in a folder above, at the same few names each time.
        return self._isfile_on_drive(path)

    def open(self, path: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
        is_caption = isinstance(path, str) and mode in ("r", "rt") and not path.endswith((".json", ".jsonl"))
        if is_caption and not args and self._view.has_fetched(os.path.dirname(path)):
            entry = self._view.entry_with("caption", path)
            if entry is not None and options.keys() <= {"encoding", "errors", "newline"}:
                self._view.count("caption")
                return io.TextIOWrapper(io.BytesIO(entry.caption or b""), **options)
        return open(path, mode, *args, **options)


def _size_reader(view: View, module: Any) -> Callable[..., Any]:
    read_header = module.imagesize.get
    # The pinned `imagesize` calls a BMP -1x-1. v0.9 keeps that, and later versions then ask Pillow.
    asks_pillow = "Image" in module.BaseDataset.get_image_size.__code__.co_names
    formats = (*_PLAIN_FORMATS, "BMP") if asks_pillow else _PLAIN_FORMATS
    extended_error_px = {(300, 200): 0, (299, 199): -1}.get(tuple(read_header(io.BytesIO(_EXTENDED_WEBP))))
    ignores_rotation = tuple(read_header(io.BytesIO(_ROTATED_JPEG))) == (300, 200)

    def get(path: Any, **options: Any) -> Any:
        entry = view.entry_with("size", path) if isinstance(path, str) and not options else None
        if entry and entry.size and entry.orientation and entry.format in formats:
            error_px = extended_error_px if entry.extended else 0
            # A reader that rotates does so for some kinds of tag only, and the index doesn't keep the kind.
            if error_px is not None and (ignores_rotation or entry.orientation < 5):
                view.count("size")
                return entry.size[0] + error_px, entry.size[1] + error_px
        return read_header(path, **options)

    return get


def _patch_builders(module: Any, view: View) -> None:
    by_subfolders = "generate_dreambooth_subsets_config_by_subdirs"
    require(module, "Path", "generate_dataset_group_by_blueprint", by_subfolders)

    class IndexedPath(type(pathlib.Path())):  # type: ignore[misc]
        def is_dir(self) -> bool:
            if view.has_fetched(str(self.parent)):
                return view.is_a("folder", str(self))
            return view.has_folder(str(self)) or os.path.isdir(self)

        def iterdir(self) -> Iterator["IndexedPath"]:
            return (self / name for name in view.listdir(str(self)))

    @contextmanager
    def finding_subsets() -> Iterator[None]:
        with view.set_up(), swapped([(vars(module), {"Path": IndexedPath})]):
            yield

    surround(module, by_subfolders, finding_subsets)
    surround(module, "generate_dataset_group_by_blueprint", view.set_up)


def _patch_strategies(module: Any, view: View) -> None:
    base = sys.modules.get("library.strategy_base", module)
    names: dict[str, Any] = {"os": Overlay(os, path=Overlay(os.path, exists=view.exists))}
    if numpy := vars(base).get("np"):
        names["np"] = Overlay(numpy, load=functools.partial(_load_npz, view, numpy))
    # Saving a latent uses the same two names to merge into the real file, so they are swapped call by call.
    swaps: Swaps = [
        (scope, {name: value for name, value in names.items() if scope.get(name) in (os, numpy or os)})
        for scope in (vars(module), vars(base))
    ]

    def check(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with swapped(swaps):
            fit = original(*args, **kwargs)
        for path in (value for value in (*args, *kwargs.values()) if isinstance(value, str)):
            if not fit:
                view.will_write(path)
            elif view.entry(path).keys is not None:
                view.count("cache")
        return fit or original(*args, **kwargs)

    for cls in list(vars(module).values()):
        if isinstance(cls, type) and cls.__module__ == module.__name__:
            for name in vars(cls).keys() & _CACHE_CHECKS:
                replace(cls, name, check)
            if "get_latents_npz_path" in vars(cls):
                surround(cls, "get_latents_npz_path", lambda: swapped(swaps))


def _load_npz(view: View, numpy: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
    load = functools.partial(numpy.load, path, *args, **kwargs)
    entry = view.entry_with("keys", path) if isinstance(path, str) else None
    return load() if entry is None else _Npz(entry, numpy, load)


class _Npz:
    """An `NpzFile` that opens its file only if asked for more than key names and `apply_*` flags."""

    def __init__(self, entry: Entry, numpy: Any, load: Callable[[], Any]) -> None:
        self.files, self._flags = list(entry.keys or ()), entry.values or {}
        self._numpy, self._load = numpy, functools.cache(load)

    def __contains__(self, key: str) -> bool:
        return key in self.files

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __getitem__(self, key: str) -> Any:
        flag = self._flags.get(key)
        return self._numpy.array(flag) if isinstance(flag, bool) else self._load()[key]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._load(), name)

    def __enter__(self) -> "_Npz":
        return self

    def __exit__(self, *error: object) -> None:
        pass
