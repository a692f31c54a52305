"""Warnings and notes are written for a terminal. Here they are taken apart, to be set as prose."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from rankspark.report.record import without_secrets
from rankspark.report.wording import text

MOST_MESSAGES = 20
_LONGEST_MESSAGE = 1500

_ESCAPE = r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})"""
_QUOTED = rf"""'(?:[^'\\\n]|{_ESCAPE})*'|"(?:[^"\\\n]|{_ESCAPE})*\""""
_BARE = r"[^\s'\"]*[^\s'\".,;:)]"
_CHOICES = "auto|last|mle|rank-centrality|counting|circular|comma|point|excel|all"
# After a flag, a plain word goes on with the sentence ("--items lists ids"), unless it is a known value.
_OPTION = (
    rf"--(?:unranked|absent) (?:(?:'[^']*'|\"'\")+|{_BARE})"
    rf"|--[a-z][a-z-]*[a-z](?: (?:{_CHOICES})\b| (?!['\"(-]|[a-z]+(?:[\s.,;:]|$)){_BARE})?"
)
_TOKEN = re.compile(rf"(?<![\w-])(?:(?P<id>{_QUOTED})(?!\w)|`(?P<column>[^`]+)`|(?P<option>{_OPTION}))")
_SENTENCE_END = re.compile(r"\.\s+(?=[A-Z]|$)")

_TERMS = {
    r"observations?": ("Observation", "one race, match, ballot or vote."),
    r"Rank Centrality": ("Rank Centrality", "the quick method. It looks only at pairs of items."),
    r"circles?": (
        "Circle",
        "to save work, the items of an observation are seated in a ring, and only neighbours are compared.",
    ),
    r"prior": (
        "Prior",
        "what is assumed of an item before its results are seen. It keeps a few lucky results from "
        "giving an extreme score.",
    ),
    r"component": (
        "Component",
        "a set of items that met each other, directly or through common opponents. "
        "Scores of different sets cannot be compared.",
    ),
    r"ladder": ("Ladder", "a contest in which items mostly meet others of their own strength."),
    r"lean": ("Lean", "how far an item is assumed to be like the opponents that it met, from 0 to 1."),
    r"half-li(?:fe|ves)|decay": ("Half-life", "the age at which a result counts half as much as a new one."),
    r"anchor": ("Anchor", "the item that all scores are measured from."),
    r"centred": ("Centred", "measured from the average item."),
    r"rejected": ("Rejected", "left out, because the row is faulty."),
    r"skipped": ("Skipped", "left out, because the row is sound but says nothing about who is better."),
    r"Unicode form": ("Unicode form", "one of several ways to store what looks like the same letter."),
    r"backfill": ("Backfill", "a run for an earlier date than the latest board covers."),
    r"guards?": ("Guard", "a check that stops a board from being published if it changed too much."),
    r"state": ("State", "what earlier runs kept of the files that they read, so as not to read them again."),
    r"voters?": ("Voter", "whoever gave an observation. One voter’s observations count as related."),
}


@dataclass(frozen=True)
class Piece:
    kind: Literal["prose", "id", "code"]
    text: str


@dataclass(frozen=True)
class Message:
    finding: list[Piece]
    advice: list[Piece]
    """The last sentence, if it tells whoever runs the job which option to use."""


@dataclass(frozen=True)
class Messages:
    shown: list[Message]
    total: int
    terms: list[tuple[str, str]]
    """The meanings of the terms that they use."""


def messages(written: Sequence[str], group_columns: Sequence[str] = ()) -> Messages:
    parsed = [pieces(message, group_columns) for message in written[:MOST_MESSAGES]]
    # An item that happens to be called "prior" needs no definition.
    said = " ".join(piece.text for message in parsed for piece in message if piece.kind != "id")
    terms = [meaning for term, meaning in _TERMS.items() if re.search(rf"\b(?:{term})\b", said, re.I)]
    return Messages([_with_advice_apart(message) for message in parsed], len(written), terms)


def pieces(message: str, group_columns: Sequence[str] = ()) -> list[Piece]:
    found = _pieces(text(without_secrets(message), _LONGEST_MESSAGE))
    return [_with_plain_groups(piece, group_columns) for piece in found if piece.text]


def _pieces(message: str) -> Iterator[Piece]:
    done = 0
    for token in _TOKEN.finditer(message):
        yield Piece("prose", message[done : token.start()])
        if token["id"]:
            yield Piece("id", text(ast.literal_eval(token["id"])))
        else:
            yield Piece("code", token["column"] or token["option"])
        done = token.end()
    yield Piece("prose", message[done:])


def _with_plain_groups(piece: Piece, group_columns: Sequence[str]) -> Piece:
    """A group is "year 1950" here, where a terminal has "year=1950"."""
    if piece.kind != "prose":
        return piece
    prose = piece.text
    for name in group_columns:
        prose = prose.replace(f" {name}=", f" {name} ")
    return Piece("prose", prose)


def _with_advice_apart(message: list[Piece]) -> Message:
    for index, piece in reversed(list(enumerate(message))):
        ends = [end.end() for end in _SENTENCE_END.finditer(piece.text)] if piece.kind == "prose" else []
        if not ends:
            continue
        finding = [*message[:index], Piece("prose", piece.text[: ends[-1]])]
        advice = [Piece("prose", piece.text[ends[-1] :]), *message[index + 1 :]]
        if any(one.kind == "code" and one.text.startswith("--") for one in advice):
            return Message(finding, advice)
        break
    return Message(message, [])
