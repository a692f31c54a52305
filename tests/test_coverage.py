"""A quick version of scripts/interval_coverage.py."""

from dataclasses import replace

import pytest

from rankspark.numerics.memory import MemoryFit
from scripts.interval_coverage import GRAPHS, METHODS, Design, measure

DESIGN = Design(items=60, size=5, observations=2_400, runs=40)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("graph", GRAPHS)
def test_intervals_cover_as_promised_and_verdicts_are_right(graph, method):
    found = measure(DESIGN, graph, method)
    assert 0.93 <= found.covered <= 0.97
    assert found.wrong_verdict <= 0.05
    assert found.decided > 0.25  # a board without verdicts has no wrong ones either


def test_the_study_notices_errors_that_are_too_small(monkeypatch):
    honest = MemoryFit.errors

    def shrunken(fit, top_k):
        errors = honest(fit, top_k)
        return replace(errors, centred=errors.centred / 10)

    monkeypatch.setattr(MemoryFit, "errors", shrunken)
    found = measure(DESIGN._replace(runs=20), "zipf", "mle")
    assert found.covered < 0.93
    assert found.wrong_verdict > 0.05
