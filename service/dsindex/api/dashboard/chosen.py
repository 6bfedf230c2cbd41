"""The images and videos that all of a view's choices leave."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from dsindex.buckets import Bucketing, Histogram
from dsindex.check.indexed.question import Digest, digest
from dsindex.errors import Invalid
from dsindex.filters import Needs
from dsindex.queries import buckets, gallery
from dsindex.queries.heavy import PLACING
from dsindex.queries.selection import Selection
from dsindex.trainers import registry

from ..common import Core
from . import bars
from .view import BARS, PageView, in_the_forms_words


class Chosen(NamedTuple):
    """`sizes` is the selection's histogram. The bars of buckets and of shapes each go without their own choice."""

    selection: Selection
    bucketing: Bucketing
    problems: Digest
    sizes: Histogram
    of_any_bucket: Histogram
    of_any_shape: Histogram
    unread_captions: int


async def chosen(core: Core, view: PageView, wait_s: float | None) -> Chosen:
    """It waits so long for the files with a problem, or with None until all are known. Raises Unknown."""
    scope, given, filters = gallery.narrowed(core.indexer.everything(), view.dir), view.in_force, view.filters
    plain = Selection(core.db, scope, apply_exif=view.params.apply_exif)
    selection = await plain.under(given.get("policy"))
    # So that no choice changes the buckets that it was made among.
    fits_sizes = registry.policy_of(view.params).fits_sizes
    to_fit = replace(selection, filters=filters.without(Needs.BUCKETS | Needs.PROBLEMS))
    bucketing = await fitted(view, await to_fit.histogram() if fits_sizes else Histogram.of([]))
    problems = await digest(core.counts, scope, bucketing, given, waits=wait_s is None and bool(filters.problem))
    if filters.problem:
        settings = repr((given.get("policy"), "resolution" in given, bucketing.params, bucketing.buckets))
        selection = replace(
            plain, flagged=await core.searches.so_far(problems.report, filters.problem, settings, wait_s)
        )
    selection = replace(selection, filters=filters, bucketing=bucketing if Needs.BUCKETS in filters.needs else None)
    selection.passing = {}
    found, unread_captions = await selection.histogram(), selection.unread_captions
    bucket, shape = given.get("bucket"), given.get("shape")
    in_bucket = await PLACING.run(partial(bars.in_bucket, found, bucketing, bucket)) if bucket else found
    in_shape, in_both = (bars.in_shape(each, shape) if shape else each for each in (found, in_bucket))
    if given.keys() & BARS:
        selection = replace(selection, sizes=in_both.sizes)
    return Chosen(selection, bucketing, problems, in_both, in_shape, in_bucket, unread_captions)


async def fitted(view: PageView, found: Histogram) -> Bucketing:
    try:
        return await buckets.fitted(view.params, found)
    except Invalid as error:
        view.faults["policy"] = f"{in_the_forms_words(error)} The figures are for the default policy."
        return await buckets.fitted(PageView([]).params, found)
