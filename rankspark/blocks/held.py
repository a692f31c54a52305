"""Blocks that the driver makes for itself, from the chunks of a small log."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from rankspark import classic
from rankspark.blocks.chunks import BLOB_BYTES, Chunk
from rankspark.blocks.layout import Layout
from rankspark.blocks.numbering import Numbering
from rankspark.blocks.selection import Selection
from rankspark.numerics.sweeps import Block, LocalBlocks, side_by_side

_OWN_BLOCK_ROWS = 100_000
"""Chunks of this many rows are worth a thread each."""


def fetched(frame: Any) -> Sequence[pa.RecordBatch]:
    """A frame's rows, with no Python worker between.

    Spark Connect has no such way, and gives none.
    """
    if not classic.is_classic(frame.sparkSession):
        return ()
    with classic.arrow_batches(frame.sparkSession, BLOB_BYTES // 2):
        return classic.arrow_rows(frame)


def held_blocks(
    batches: Sequence[pa.RecordBatch],
    selection: Selection,
    numbering: Numbering,
    layout: Layout,
    *,
    may_split: bool,
) -> LocalBlocks:
    """The layout must have one block. If it `may_split`, large chunks each become a block, with no copy."""

    def fragments(chunk: Chunk) -> Iterator[Any]:
        if len(selected := selection.of(chunk)):
            yield from (fragment for _, fragment in layout.fragments(selected, numbering(chunk.keys["key"])))

    def block(chunk: Chunk) -> Iterator[Block]:
        if own := list(fragments(chunk)):
            yield layout.assemble(0, own)

    chunks = list(selection.chunks(batches))
    if may_split and sum(map(len, chunks)) >= _OWN_BLOCK_ROWS * len(chunks):
        return LocalBlocks([each for made in side_by_side(block, chunks) for each in made])
    return LocalBlocks(
        [layout.assemble(0, [each for made in side_by_side(fragments, chunks) for each in made])]
    )
