"""Readings in which a row is a whole contest: lists, offers, pairs, teams, slots and ballots."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import Any

from rankspark.ingest.observations.shapes.pairs import USUAL_LABELS
from rankspark.suggestions.columns import (
    BEST,
    CHOICE,
    ITEM,
    LEFT,
    LOSER,
    LOW_POINTS,
    NO,
    PLACE,
    POINTS,
    RIGHT,
    WINNER,
    WORST,
    YES,
    Column,
    Reading,
    is_number,
    names_of,
    quote,
    split_words,
)

_OUTCOME = f"outcome result res ftr label preference vote verdict victor wins {CHOICE} {WINNER}"
_NO_RESULT = "elo odds age seed rank height words length tokens price id"
_SIDE_LABELS = (
    *(("h", "a"), ("home", "away"), ("a", "b"), ("left", "right"), ("white", "black"), ("red", "blue")),
    *(("first", "second"), ("w", "l"), ("win", "loss"), ("win", "lose"), ("won", "lost")),
    *(("1-0", "0-1"), ("1", "2"), ("1", "-1"), *zip(YES, NO, strict=True)),
)
_TIE_LABELS = {"d", "x", "t", "0", "0.5", "tie", "tied", "draw", "equal", "same", "both", "neither"}
_SHARES, _SHARE = "p prob probability share chance", re.compile(r"0([.,]\d+)?|1|\d{1,3}%")
_GRADES = ("A>>B", "A>B", "A=B", "B>A", "B>>A")
_FEW_ROWS = 30

Side = Sequence[Column]


def _are_grades(column: Column) -> bool:
    return len(column.values) > 3 and {value.upper() for value in column.values} <= set(_GRADES)


def read_lists(columns: Sequence[Column]) -> Iterator[Reading]:
    for column in columns:
        ranked = f"Each row is a ranking, best first, in {column.name!r}"
        if column.is_list:
            yield from _read_best_worst([column], columns)
            for pick in columns:
                if pick is not column and pick.echoes([column]) >= 0.9 and column.echoes([pick]) < 0.9:
                    meaning = f"In each row, {pick.name!r} was chosen from those in {column.name!r}"
                    yield Reading(meaning, {"offered": column.name, "chosen": pick.name}, 8)
            yield Reading(ranked, {"ranking": column.name}, 4 + 3 * column.says(PLACE))
        elif _are_grades(column):
            continue
        elif column.share(lambda cell: ">" in cell and "<" not in cell) >= 0.7:
            yield Reading(ranked, {"ranking": column.name}, 8)
        elif column.separator and "`" not in column.name:
            derive = {"listed": f'split(`{column.name}`, "[{column.separator}]")'}
            yield Reading(ranked, {"derive": derive, "ranking": "listed"}, 3 + 3 * column.says(PLACE))


def _read_best_worst(offer: Sequence[Column], others: Sequence[Column]) -> Iterator[Reading]:
    picks = [column for column in others if column not in offer and column.echoes(offer) >= 0.9]
    for best, worst in permutations(picks, 2):
        if best.says(BEST) and worst.says(WORST):
            meaning = (
                f"In each row, {best.name!r} was the best of {quote(offer)}, and {worst.name!r} the worst"
            )
            yield Reading(
                meaning, {"offered": ",".join(names_of(offer)), "best": best.name, "worst": worst.name}, 10
            )


def read_entries(columns: Sequence[Column], named: set[str]) -> Iterator[Reading]:
    """Several columns hold items. `named` are those that the user has said do."""
    entries = _find_entries(columns, named)
    others = [column for column in columns if column not in entries and column.values]
    if sides := _split_sides(entries):
        yield from _read_pair(*sides, others)
    if len(entries) > 2 or any(column.says(f"{PLACE} choice gold") for column in entries):
        yield from _read_several(entries, others)


def _fellowship(one: Column, other: Column) -> float:
    """How surely two columns hold items of one kind. 0 if they do not."""
    overlap, are_twins = one.overlap(other), one.is_twin_of(other)
    if not are_twins and (one.is_numeric or overlap <= 0.3):
        return 0
    differ = one.differs_from(other)
    if one.is_numeric != other.is_numeric or (
        one.is_numeric and (one.says(f"{POINTS} wins") or differ < 0.98)
    ):
        return 0
    if are_twins:
        is_likely = overlap > 0.1 or (len(one.cells) < _FEW_ROWS and not one.is_numeric)
    else:
        is_likely = differ > 0.9
    is_named = one.says(ITEM) or not one.stem
    return is_likely * (1 + are_twins + overlap + 4 * differ + is_named + 2 * (not one.is_numeric))


def _find_entries(columns: Sequence[Column], named: set[str]) -> list[Column]:
    ids = [column for column in columns if column.is_id and not column.is_time]
    scores = {pair: _fellowship(*pair) for pair in combinations(ids, 2)}
    pairs = [pair for pair, score in scores.items() if score]
    if not pairs:
        return []
    best = max(pairs, key=lambda pair: (len(named & set(names_of(pair))), scores[pair]))

    def belongs(column: Column) -> bool:
        is_numbered = any(map(str.isdigit, column.markers)) and column.is_twin_of(best[0])
        return all(
            _fellowship(column, one) and (is_numbered or column.differs_from(one) > 0.9) for one in best
        )

    return [column for column in ids if column in best or belongs(column)]


def _split_sides(entries: Sequence[Column]) -> tuple[Side, Side] | None:
    if len(entries) == 2:
        return entries[:1], entries[1:]
    if len({len(column.markers) for column in entries}) != 1 or len(entries[0].markers) < 2:
        return None
    # Of team1_player2, the first marker tells the side; of player1_home, the one that is no number.
    for at in sorted(range(len(entries[0].markers)), key=lambda at: entries[0].markers[at].isdigit()):
        first = [column for column in entries if column.markers[at] == entries[0].markers[at]]
        if len({column.markers[at] for column in entries}) == 2:
            return first, [column for column in entries if column not in first]
    return None


def _is_turned(one: Column, other: Column) -> bool:
    """Whether `other` is the left side, or the winner."""
    own = [word for word in one.words if word not in other.words]
    theirs = [word for word in other.words if word not in one.words]
    if {*own} & {*f"{RIGHT} {LOSER}".split()} or {*theirs} & {"home", "h"}:
        return True
    return (
        not one.markers
        and one.name.replace("A", "H") == other.name.replace("A", "H")
        and one.name < other.name
    )


def _read_pair(left: Side, right: Side, others: Sequence[Column]) -> Iterator[Reading]:
    if _is_turned(left[0], right[0]):
        left, right = right, left
    one, other = (",".join(names_of(side)) for side in (left, right))
    teams = {"member_separator": left[0].separator} if left[0].separator else {}
    is_ordered = left[0].says(WINNER) and right[0].says(LOSER)
    if is_ordered or not left[0].is_numeric:
        meaning = f"In each row, {quote(left)} beat {quote(right)}"
        yield Reading(meaning, {"winner": one, "loser": other} | teams, 10 if is_ordered else 4.5)
    results = (
        *_read_outcomes(left, right, others),
        *_read_totals(left, right, others),
        *_read_shares(left, others),
    )
    for how, settings, score in results:
        meaning = f"In each row, {quote(left)} met {quote(right)}, and {how}"
        yield Reading(meaning, {"left": one, "right": other} | settings | teams, score)


def _read_outcomes(left: Side, right: Side, others: Sequence[Column]) -> Iterator[tuple[str, Any, float]]:
    sides = {column.name.lower() for column in (*left, *right)}
    for column in others:
        how, outcome = f"{column.name!r} says who won", {"outcome": column.name}
        is_named = column.says(_OUTCOME)
        if min(column.echoes(left), column.echoes(right)) > 0.1 and column.echoes([*left, *right]) > 0.6:
            yield how, outcome, 6.5 + 2 * is_named - 2 * column.says("toss")
        elif {value.lower() for value in column.values} <= sides | USUAL_LABELS:
            yield how, outcome, 8.5
        elif len(column.values) <= 6 and (labels := _map_labels(column)):
            is_code = all(map(is_number, labels["left_wins"])) or column.is_binary
            if is_code and not is_named:
                continue
            turned = labels | {"left_wins": labels["right_wins"], "right_wins": labels["left_wins"]}
            readings = [labels]
            if column.is_binary and not column.says(f"{LEFT} {left[0].name.lower()}"):
                readings = [turned] if column.says(RIGHT) else [labels, turned]  # 1 may be either side's win
            for each in readings:
                new = {name: own for name, all_ in each.items() if (own := _unusual(all_, sides))}
                meant = f"{how}: {each['left_wins'][0]!r} means {quote(left)}"
                yield meant, outcome | new, 6.5 + 1.5 * is_named


def _read_shares(left: Side, others: Sequence[Column]) -> Iterator[tuple[str, Any, float]]:
    for column in others:
        if len(column.values) > 2 and column.share(_SHARE.fullmatch) >= 0.95 and column.says(_SHARES):
            if not column.says(RIGHT):
                yield (
                    f"{column.name!r} is the share of the win for {quote(left)}",
                    {"left_share": column.name},
                    7.2,
                )
        elif _are_grades(column):
            yield f"{column.name!r} grades the win", {"outcome": column.name, "grades": list(_GRADES)}, 7


def _unusual(labels: Sequence[str], sides: set[str]) -> list[str]:
    return [label for label in labels if label.lower() not in sides | USUAL_LABELS]


def _map_labels(column: Column) -> dict[str, list[str]] | None:
    def having(wanted: set[str]) -> list[str]:
        return [
            label
            for label in sorted(column.values)
            if wanted & {label.lower(), *(split_words(label) if label[0].isalpha() else ())}
        ]

    for first, second in _SIDE_LABELS:
        won, lost = having({first}), having({second})
        if won and lost and not set(won) & set(lost):
            ties = [label for label in having(_TIE_LABELS) if label not in (*won, *lost)]
            if column.share({*won, *lost, *ties}.__contains__) >= 0.8:
                return {"left_wins": won, "right_wins": lost, "ties": ties}
    return None


def _read_totals(left: Side, right: Side, others: Sequence[Column]) -> Iterator[tuple[str, Any, float]]:
    numbers = [column for column in others if column.is_numeric and not column.is_time]
    for one, other in combinations(numbers, 2):
        are_named = all(column.says(f"{POINTS} wins for against") for column in (one, other))
        if not (one.is_twin_of(other) or are_named or len(numbers) == 2) or one.says(_NO_RESULT):
            continue
        if _is_turned(one, other):
            one, other = other, one
        score = 5 + 2.5 * are_named + 0.5 * one.is_twin_of(other) - one.says("half ht period quarter")
        if one.says("wins won"):
            counts = {"left_count": one.name, "right_count": other.name}
            if ties := [column.name for column in numbers if column.says("draws ties drawn")]:
                counts["tie_count"] = ties[0]
            yield f"{quote([one, other])} count the games that each won", counts, 8
        else:
            how, low = describe_points(one)
            points = {"left_points": one.name, "right_points": other.name} | low
            yield f"{how} of {quote([one, other])} won", points, score


def describe_points(column: Column) -> tuple[str, dict[str, bool]]:
    is_low = column.says(LOW_POINTS) or column.share(lambda cell: ":" in cell) > 0.5
    return ("the lower", {"low_wins": True}) if is_low else ("the higher", {})


def _read_several(entries: Sequence[Column], others: Sequence[Column]) -> Iterator[Reading]:
    names = names_of(entries)
    if entries[0].is_numeric and not entries[0].says(f"{ITEM} choice"):
        return
    yield from _read_best_worst(entries, others)
    for pick in others:
        if pick.echoes(entries) >= 0.9 and max(pick.echoes([entry]) for entry in entries) < 0.9:
            meaning = f"In each row, {pick.name!r} was chosen from {quote(entries)}"
            yield Reading(meaning, {"offered": ",".join(names), "chosen": pick.name}, 8)
    for stem in dict.fromkeys(tuple(column.stem) for column in others if column.is_numeric):
        by_markers = {tuple(column.markers): column for column in others if tuple(column.stem) == stem}
        results = [by_markers[key] for entry in entries if (key := tuple(entry.markers)) in by_markers]
        if len(set(results)) == len(entries) and not (results[0].says(_NO_RESULT) and "rank" not in stem):
            are_places = results[0].says(PLACE)
            how, low = ("their places", {}) if are_places else describe_points(results[0])
            how = how if are_places else f"their points, of which {how} wins,"
            result = {"place" if are_places else "points": ",".join(names_of(results))}
            meaning = f"In each row, {quote(entries)} met, and {how} are in {quote(results)}"
            score = 6 + 2.5 * results[0].says(f"{PLACE} {POINTS} {LOW_POINTS}")
            yield Reading(meaning, {"item": ",".join(names)} | result | low, score)
    numbers = [[int(word) for word in column.markers if word.isdigit()] for column in entries]
    ordered = sorted(entries, key=lambda column: numbers[entries.index(column)]) if all(numbers) else entries
    meaning = f"Each row is a ranking: {ordered[0].name!r} holds the best, then {quote(ordered[1:])}"
    score = 5 + 2 * any(column.says(f"{PLACE} choice preference first gold") for column in entries)
    yield Reading(meaning, {"place_columns": names_of(ordered)}, score)
