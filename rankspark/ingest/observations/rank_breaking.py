"""Break observations into pairs, with native DataFrame expressions.

A pair is the positions of its winner and loser within the observation, packed into one long, or one byte of
`short_pairs`. The job flattens these in Arrow and `pair_rows` explodes them, so both see the same pairs.
"""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rankspark.core.limits import MAX_OBSERVATION_PAIRS
from rankspark.ingest.columns.rows import set_aside
from rankspark.ingest.observations.build import Observations
from rankspark.ingest.observations.circle import (
    NEIGHBOURS,
    POSITION,
    SHORT_NEIGHBOURS,
    SHORT_SIZE,
    with_circle,
    with_short_pairs,
)
from rankspark.settings.base import Breaking
from rankspark.spark.properties import compiled_apart

_WINNER, _LOSER = "cast(shiftright(pair, 32) AS int)", f"cast(pair & {POSITION} AS int)"
_TIED = f"places[{_WINNER}] = places[{_LOSER}]"

# The last tier is unranked, so pairs start from the positions before it; a drawn pair has the one position.
_RANKED = """CASE WHEN items IS NULL THEN NULL WHEN places IS NULL THEN size(items) - 1
    ELSE greatest(1, cast(array_position(places, places[size(places) - 1]) AS int) - 1) END"""
_IS_SHORT = f"size(items) BETWEEN 2 AND {SHORT_SIZE}"
_HAS_NO_TIES = " AND ".join(
    f"coalesce(get(places, {at - 1}) < get(places, {at}), true)" for at in range(1, SHORT_SIZE)
)
_ALL_PAIRS = """flatten(transform(sequence(0L, ranked - 1), ahead ->
    sequence(shiftleft(ahead, 32) + ahead + 1, shiftleft(ahead, 32) + size(items) - 1)))"""


def with_pairs(observations: Observations, breaking: Breaking, seed: int, circles: bool = False) -> DataFrame:
    """Add `pairs`, their `shares` (null if all are 1) and, if asked for, the `circle` of circular breaking.

    Otherwise a short observation without ties gets `short_pairs` in place of `pairs`.
    """
    frame, kept = observations.frame, [*observations.frame.columns, "pairs", "shares"]
    if observations.only_pairs:
        pairs = f"if(items IS NULL, NULL, if(places IS NULL, array(1L), array(1L, {1 << 32}L)))"
        return frame.withColumns(
            {"pairs": F.expr(pairs), "shares": F.expr("if(places IS NULL, NULL, array(.5D, .5D))")}
        )

    if not observations.is_strict or "time" in frame.columns:  # then the steps so far nearly fill a method
        frame = compiled_apart(frame)
    frame = frame.withColumn("ranked", F.expr(_RANKED))
    has_short_pairs = breaking == "circular" and not circles
    even_share = "least(1D, 2D / (size(items) - 1))"
    if breaking == "circular":
        if circles:
            kept.append("circle")
        elif has_short_pairs:
            is_short = _IS_SHORT if observations.is_strict else f"{_IS_SHORT} AND {_HAS_NO_TIES}"
            frame = frame.withColumn("seats", F.expr(f"if({is_short}, size(items), 0)"))
            frame = frame.withColumn("ranked", F.expr("if(seats = 0, ranked, NULL)"))
            kept.append("seats")
        frame = with_circle(frame, seed)
        pairs = f"if(ranked = 1, {_ALL_PAIRS}, {NEIGHBOURS})"
        share, all_whole = f"if(ranked = 1, {even_share}, 1D)", "places IS NULL"
    else:
        count = F.expr("ranked * (size(items) - (ranked + 1) / 2D)")
        frame = set_aside(frame, (count > MAX_OBSERVATION_PAIRS, "too_many_pairs", None))
        pairs, share, all_whole = f"if(reason IS NULL, {_ALL_PAIRS}, NULL)", even_share, "false"
    if breaking == "luce":
        ahead = "transform(slice(places, 1, ranked), place -> array_position(places, place) - 1)"
        frame = frame.withColumn("ahead", F.expr(f"if(reason IS NULL, {ahead}, NULL)"))
        share = f"2D / (size(items) - if(ahead IS NULL, {_WINNER}, ahead[{_WINNER}]))"

    decided = f"filter(pairs, pair -> {_WINNER} < ranked)"
    returns = f"transform(filter(pairs, pair -> {_TIED}), pair -> shiftleft(pair, 32) + {_WINNER})"
    shares = f"transform(pairs, pair -> {share} * if({_TIED}, .5D, 1D))"
    frame = (
        frame.withColumn("pairs", F.expr(pairs))
        .withColumn("pairs", F.expr(f"if(places IS NULL, pairs, {decided})"))
        .withColumn("pairs", F.expr(f"if(places IS NULL, pairs, concat(pairs, {returns}))"))
        .withColumn("shares", F.expr(f"if({all_whole}, NULL, {shares})"))
        .select(kept)
    )
    return with_short_pairs(compiled_apart(frame), seed) if has_short_pairs else frame


def pair_rows(broken: DataFrame) -> DataFrame:
    """One row for each pair: winner, loser, and its `share`, beside the observation's other columns."""
    if "short_pairs" in broken.columns:
        broken = broken.withColumn("pairs", F.expr(f"if(short_pairs IS NULL, pairs, {SHORT_NEIGHBOURS})"))
    share = "if(shares IS NULL, 1D, shares[i])"  # Spark 3.5 reads an element of a null array as 0
    named = f"""transform(pairs, (pair, i) -> named_struct(
        'winner', items[{_WINNER}], 'loser', items[{_LOSER}], 'share', {share}))"""
    carried = [name for name in ("group", "count", "weight", "time") if name in broken.columns]
    return broken.select(*carried, F.inline(F.expr(named)))
