"""Learn a log's draw rate, for predictions."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import pyarrow as pa

from rankspark import classic
from rankspark.blocks.numbering import Numbering
from rankspark.blocks.selection import Selection, Shared
from rankspark.job.fit import Fit
from rankspark.numerics.draws import draw_rate, tally
from rankspark.numerics.parameters import Parameters
from rankspark.numerics.rankings import RankingBlock
from rankspark.numerics.sweeps import Floats, Sum


def _tallies(
    batches: Iterable[pa.RecordBatch],
    selection: Selection,
    shared: Shared,
    parameters: Parameters,
    fitted: Callable[[], tuple[Numbering, Floats]],
) -> Iterator[Floats]:
    numbering, point = fitted()
    for selected in filter(len, map(selection.of, selection.chunks(batches))):
        slabs = selected.slabs(numbering(selected.chunk.keys["key"]), shared)
        block = RankingBlock(slice(0, len(numbering.keys)), [slab for slab in slabs if slab.size == 2])
        yield from (tally(at) for at, _ in parameters.design.stages(block, point))


def learned_draw_rate(fit: Fit, point: Floats) -> float:
    """One pass over the chunks, since blocks no longer tell a draw from a win and a loss."""
    if not fit.log.census.totals.draws:
        return 0.0
    chunks, fitted = fit.log.chunks, (fit.items.numbering, point)
    work = partial(
        _tallies,
        selection=fit.log.selection,
        shared=fit.terms.shared,
        parameters=fit.terms.parameters,
        fitted=classic.shipped(chunks.frame.sparkSession, fitted, fit.cleanup),
    )
    return draw_rate(chunks.totalled(work, Sum()))
