"""Build a dataset's blocks where they belong."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

from rankspark.blocks.driver import build_driver_blocks
from rankspark.blocks.executors import build_executor_blocks
from rankspark.blocks.layout import Layout, PairLayout, RankingLayout
from rankspark.blocks.placement import Placement, place_blocks
from rankspark.dataset.dataset import Dataset
from rankspark.dataset.items import Items
from rankspark.dataset.selection import GlobalParameters
from rankspark.numerics.data.sweeps import Blocks
from rankspark.settings.model import FitSettings
from rankspark.spark import internals


@dataclass(frozen=True)
class PlacedBlocks:
    blocks: Blocks
    placement: Placement


def placement_of(dataset: Dataset, items: Items, settings: FitSettings, *, pairs: bool) -> Placement:
    spark = dataset.chunks.frame.sparkSession
    return place_blocks(
        dataset.stats.totals,
        items.groups.sizes,
        settings,
        pairs=pairs,
        cores=internals.cores(spark),
        heap_bytes=internals.heap_bytes(spark),
    )


def build_blocks(
    dataset: Dataset,
    items: Items,
    global_parameters: GlobalParameters,
    settings: FitSettings,
    cleanup: ExitStack,
    *,
    pairs: bool,
) -> PlacedBlocks:
    """Blocks of pair counts or of whole observations, which last as long as `cleanup`."""
    placement = placement_of(dataset, items, settings, pairs=pairs)
    layout: Layout = RankingLayout(placement.count, global_parameters, settings.max_per_voter)
    if pairs:
        layout = PairLayout.balanced(items.wins, placement.count)
    blocks: Blocks
    if placement.needs_shuffle:
        blocks = build_executor_blocks(
            dataset, items.vocabulary, layout, cleanup, settings.scratch, collect=placement.on_driver
        )
    else:
        may_split = layout.count == 1 and not (pairs or settings.voter)
        blocks = build_driver_blocks(dataset, items, layout, cleanup, may_split=may_split)
    return PlacedBlocks(blocks, replace(placement, count=layout.count))
