"""musubi-tuner's caching scripts: under --skip_existing, take the finished sources off their lists.

They delete every cache whose source they haven't met. So a finished source's caches are hidden from them along with
it, and nothing else is. All listings are the drive's. The index can make us skip too little or too much, but can never
make them delete more than a stock run does.
"""

import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from ...errors import DsindexError
from ..calls.stand_in import wrap
from ..daemon import topic_of
from ..layer import Layer
from .musubi_finished import Finished, Sources

_LATENTS = {"datasets", "encode", "args", "supports_alpha"}
_TEXTS = {
    "num_workers", "skip_existing", "batch_size", "datasets", "all_cache_files_for_dataset",
    "all_cache_paths_for_dataset", "encode", "requires_content",
}  # fmt: skip
_LOOPS = {"encode_datasets": _LATENTS, "encode_datasets_framepack": _LATENTS, "process_text_encoder_batches": _TEXTS}
_SCRIPTS = ("cache_latents.py", "fpack_cache_latents.py", "cache_text_encoder_outputs.py")
RETRIEVERS = ("retrieve_latent_cache_batches", "retrieve_text_encoder_output_cache_batches")


def patch(module: Any, layer: Layer) -> None:
    for name in _LOOPS.keys() & vars(module).keys():
        if not hasattr(getattr(module, name), "__wrapped__"):
            wrap(module, name, partial(_run_loop, layer, name))


def patch_script(layer: Layer) -> None:
    """Three of the scripts define their loop themselves, and are not imported."""
    script = sys.modules["__main__"]
    if os.path.basename(getattr(script, "__file__", "")) in _SCRIPTS:
        patch(script, layer)


def _run_loop(layer: Layer, name: str, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    signature = inspect.signature(original)
    if unknown := signature.parameters.keys() - _LOOPS[name]:
        _stand_down(layer, f"its {name} takes {min(unknown)}")
        return original(*args, **kwargs)
    given = signature.bind(*args, **kwargs).arguments
    if not (given.get("skip_existing") or getattr(given.get("args"), "skip_existing", False)):
        layer.run.say_once("skip", "With --skip_existing, the sources that are cached already would not be opened.")
        return original(*args, **kwargs)
    with ExitStack() as undo:
        for number, dataset in enumerate(given["datasets"]):
            if _LOOPS[name] is _LATENTS:
                shorten = partial(_skip_latents, layer, undo, dataset)
            else:
                existing, met = (given[f"all_cache_{each}_for_dataset"][number] for each in ("files", "paths"))
                shorten = partial(_skip_texts, layer, undo, dataset, existing, met, bool(given.get("requires_content")))
            # Not before its turn: the clean-up after an earlier dataset may change what is cached.
            for retriever in RETRIEVERS:
                retrieve = partial(_retrieve, layer, shorten, getattr(dataset, retriever))
                undo.enter_context(_replaced(dataset, retriever, retrieve))
        return original(*args, **kwargs)


def _retrieve(layer: Layer, shorten: Callable[[], None], real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        layer.within(None, shorten)
    except DsindexError as error:
        layer.run.fall_back(topic_of(error), str(error))
    except Exception as error:  # Whatever a fork has changed, it must still be able to cache.
        _stand_down(layer, str(error))
    return real(*args, **kwargs)


def _skip_latents(layer: Layer, undo: ExitStack, dataset: Any) -> None:
    sources, list_latents = Sources(layer, dataset), dataset.get_all_latent_cache_files
    finished = sources.with_latents(list_latents())
    if layer.run.verify:  # Nothing is skipped, and afterwards the finished ones must still have the same caches.
        undo.callback(_verify_latents, layer, sources, finished, list_latents)
        return
    hidden = {path for paths in finished.values() for path in paths}
    undo.enter_context(
        _replaced(
            dataset, "get_all_latent_cache_files", lambda: [path for path in list_latents() if path not in hidden]
        )
    )
    _leave_out(layer, undo, sources, finished, "latents")


def _verify_latents(layer: Layer, sources: Sources, finished: Finished, list_latents: Callable[[], list[str]]) -> None:
    found = sources.by_stem(list_latents())
    for stem, expected in finished.items():
        layer.answered(stem, "size", expected, partial(found.__getitem__, stem), sorted)


def _skip_texts(layer: Layer, undo: ExitStack, dataset: Any, existing: set[str], met: set[str], opens: bool) -> None:
    sources = Sources(layer, dataset)
    finished = sources.with_texts(existing, opens=opens)
    if not layer.run.verify:
        met.update(*finished.values())
        _leave_out(layer, undo, sources, finished, "text caches")


def _leave_out(layer: Layer, undo: ExitStack, sources: Sources, finished: Finished, caches: str) -> None:
    left = sources.without(finished)
    undo.enter_context(_replaced(sources.datasource, sources.list_name, left))
    if skipped := len(sources.paths) - len(left):
        noun = f"{'video' if sources.are_videos else 'image'}{'s' * (skipped != 1)}"
        layer.run.say(
            f"Skipped {skipped:,} {noun} with finished {caches} in {sources.cache_dir}. Left to do: {len(left):,}."
        )
        names = (os.path.basename(path) for paths in finished.values() for path in paths)
        layer.warn_of_stale(names, sources.cache_dir, sources.dir or sources.cache_dir)


def _stand_down(layer: Layer, why: str) -> None:
    unknown = f"This version of musubi-tuner's caching is not one that dsindex knows ({why})."
    layer.run.say_once("caching", f"warning: {unknown} It opens every source, as usual.")


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    """On one object. A script may run its loop twice over the same datasets."""
    own = vars(owner)
    before = {name: own[name]} if name in own else {}
    own[name] = value
    try:
        yield
    finally:
        del own[name]
        own.update(before)
