"""Why a row is not used. The codes appear in run.json and rejected/."""

from rankspark.limits import MAX_OBSERVATION_ITEMS, MAX_OBSERVATION_PAIRS

SKIPPED = {
    "empty_row": "empty",
    "absent": "absent",
    "one_item": "fewer than two items",
    "nobody_ahead": "no item ahead of another",
    "zero_weight": "zero count or weight",
}
"""Sound rows that say nothing."""

REJECTED = {
    "malformed": (
        "cannot be parsed, or have the wrong number of cells",
        "Check --format and --delimiter, and quote cells that hold the separator.",
    ),
    "open_quote": ("lie inside a quote that is never closed", "Close the quote, or double it."),
    "undecodable": (
        "hold bytes that do not decode",
        "Name the files' encoding, as in --encoding cp1252, or save them as UTF-8.",
    ),
    "missing_item": ("lack an item", "Fill it in, or leave such rows out with --where."),
    "missing_event": ("lack an event", "Every row of a long log needs its --event columns filled in."),
    "not_a_list": ("hold no list", 'Write a list as an array, or as text such as ["a", "b"].'),
    "late_tie": (
        "hold a tie, in a JSON file whose first megabyte has none",
        "Move one such row to the top of the file.",
    ),
    "not_offered": ("choose an item that was not on offer", "Add --absent {values} if it means no choice."),
    "bad_place": (
        "have a place that is not a number",
        "Add --unranked {values} if they took part and lost, or --absent {values} if they were not there.",
    ),
    "bad_points": (
        "have points that are not a number",
        "Add --unranked {values} if they took part and lost, or --absent {values} if they were not there.",
    ),
    "bad_choice": (
        "have a choice that is neither true nor false",
        "Use --points instead of --chosen if more is better.",
    ),
    "unknown_outcome": (
        "have an unknown outcome",
        "Map each label with --left-wins, --right-wins or --ties, or skip it with --absent.",
    ),
    "ambiguous_outcome": (
        "have an outcome that is both a label and the other side's name",
        "Say which it is with --left-wins, --right-wins or --ties.",
    ),
    "ambiguous_number": (
        "have a number whose comma or point may mark decimals or thousands",
        "Add --decimal comma or --decimal point.",
    ),
    "bad_count": ("have a count that is not a whole number, 0 or more", "Use --weight for fractions."),
    "bad_weight": ("have a weight that is not a number, 0 or more", "Mend them, or drop them with --where."),
    "bad_time": (
        "have a time that cannot be read",
        "Give its pattern, as in --time-format dd/MM/yy; or --time-format excel for serial numbers.",
    ),
    "ambiguous_time": (
        "have a date whose day and month could be either way round",
        "Add --time-format dd/MM/yyyy or --time-format MM/dd/yyyy.",
    ),
    "future": ("are dated in the future", "Check the clock and the time zone, or set --as-of."),
    "event_disagrees": (
        "belong to an event whose rows disagree on count, weight or group",
        "If these are separate events, add the column that tells them apart to --event.",
    ),
}
"""Faulty rows: what is wrong with them, and what to do."""

REFUSED = {
    "too_many_items": (
        f"An observation has more than {MAX_OBSERVATION_ITEMS:,} items, which is the limit.\n"
        "In a long log, check that --event tells the events apart. With --unlisted last, every item counts."
    ),
    "too_many_pairs": (
        f"This --breaking would make more than {MAX_OBSERVATION_PAIRS:,} pairs of one observation, "
        "which is the limit.\nUse --method mle or --breaking circular: both are linear in its size."
    ),
}
"""One such row stops the job."""
