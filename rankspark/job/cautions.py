"""Warnings about a board that is correctly computed, but may not be the one that its user wants."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankspark.blocks.chunks import encode
from rankspark.job.fit import Fit
from rankspark.job.items import Items
from rankspark.numerics.graph import Partition
from rankspark.numerics.solver import Solution
from rankspark.numerics.sweeps import Ints
from rankspark.settings.ranking import RankSettings

_FLATTENED_SHARE = 0.1
_THIN_MEDIAN = 30


def cautions(fit: Fit, solution: Solution, settings: RankSettings, anchors: Ints) -> Iterator[str]:
    items = fit.items
    yield from _unlinked(items, fit.components)
    yield from _lookalikes(items)
    if fit.uses_circles:
        yield from _costly_circle(fit)
    if solution.flattened_share > _FLATTENED_SHARE:
        yield (
            "The prior outweighs the data between distant items, which flattens the scale, as on a ladder or "
            f"among leagues that seldom meet. Try a smaller --prior, such as {settings.prior / 500:.1g}."
        )
    if settings.anchor is not None and len(anchors) < len(items.groups):
        lacking = np.setdiff1d(np.arange(len(items.groups)), items.groups.labels[anchors])
        yield (
            f"--anchor {settings.anchor!r} is missing from {len(lacking):,} of {len(items.groups):,} groups, "
            f"such as {items.group_name(lacking[0])}. Their scores stay centred."
        )
    if not np.any(items.observations >= settings.min_observations):
        yield f"The board is empty: no item reaches --min-observations {settings.min_observations}."


def _unlinked(items: Items, components: Partition) -> Iterator[str]:
    if len(components) > len(items.groups):
        groups, sizes = items.groups, components.sizes[components.labels]
        outsider = np.argmin(np.where(sizes < groups.sizes[groups.labels], sizes, len(items)))
        members = np.flatnonzero(components.labels == components.labels[outsider])
        whole = f"The {len(groups):,} groups fall" if items.group_values else "The items fall"
        yield (
            f"{whole} into {len(components):,} components that no chain of observations links. "
            "Only scores with the same `component` are comparable. "
            f"The smallest holds {items.named(members)}."
        )


def _lookalikes(items: Items) -> Iterator[str]:
    if pa.types.is_integer(items.ids.type):
        return
    is_plain = pc.all(pc.string_is_ascii(items.ids)).as_py()
    folded = pc.ascii_lower(items.ids) if is_plain else pc.utf8_lower(pc.utf8_normalize(items.ids, "NFKD"))
    if folded.equals(items.ids):
        return
    codes = encode(folded)[0].astype(np.int64) * len(items.groups) + items.groups.labels
    shared, counts = np.unique(codes, return_counts=True)
    if clashes := np.count_nonzero(counts > 1):
        example = np.flatnonzero(codes == shared[counts.argmax()])
        yield (
            f"Ids that differ only by case or Unicode form are ranked apart: {items.named(example)}"
            + (f"; and {clashes - 1:,} more such sets." if clashes > 1 else ".")
        )


def _costly_circle(fit: Fit) -> Iterator[str]:
    totals = fit.log.census.totals
    if totals.circled_alike > totals.observations / 2:
        cause = "the same few sets of items come up again and again, so most pairs are never used"
    elif totals.circled > totals.observations / 2 and np.median(fit.items.observations) < _THIN_MEDIAN:
        cause = f"most items are in fewer than {_THIN_MEDIAN} observations"
    else:
        return
    yield f"Circular breaking is costing accuracy here: {cause}. Use --method mle."
