"""The seams, tried as docs/architecture.md describes them: a field of entries, and a term that reads it."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pyspark.sql import functions as F
from scipy.special import expit

from rankspark import fields
from rankspark.blocks.chunks import unpack
from rankspark.blocks.selection import Selection
from rankspark.ingest import optional
from rankspark.ingest.observations import observations_of
from rankspark.job.reading import packed
from rankspark.numerics.coefficients import with_coefficients
from rankspark.numerics.graph import Partition
from rankspark.numerics.likelihood import MaximumLikelihood
from rankspark.numerics.priors import Phantom
from rankspark.numerics.rankings import RankingBlock
from rankspark.numerics.sampling import World
from rankspark.numerics.slabs import slabs_of
from rankspark.numerics.solver import solve
from rankspark.numerics.sweeps import LocalBlocks, PassBudget
from rankspark.settings.ranking import LogSettings

PRICE = fields.Field("price", "entry", "double", 0.0, setting="price", is_carried=True, tells_apart=True)


class Priced(LogSettings):
    price: str | None = None


@dataclass(frozen=True)
class PriceTerm:
    parameter: int

    def span(self, block):
        return slice(self.parameter, self.parameter + 1)

    def gather(self, slab, vectors):
        return vectors[0][:, None, None] * slab.carried[PRICE]

    def scatter(self, slab, grids, totals):
        totals[0] += (grids * slab.carried[PRICE]).sum(axis=(1, 2))

    def add_diagonal(self, at, rates, totals):
        self.scatter(at.slab, at.times(rates, self.gather(at.slab, np.ones((1, 1)))), totals)


@pytest.mark.parametrize(
    ("schema", "rows", "options"),
    [
        (
            "ranking array<int>, p array<double>",
            [([3, 9, 1, 3, 2], [30.0, 90.0, 10.0, 0.0, 20.0])],
            {"absent": "9"},
        ),
        ("offered array<int>, chosen int, p array<double>", [([1, 2, 3], 3, [10.0, 20.0, 30.0])], {}),
        ("left int, right int, outcome string, p array<double>", [(1, 3, "right", [10.0, 30.0])], {}),
        ("event int, item int, place int, p double", [(0, 1, 2, 10.0), (0, 3, 1, 30.0), (0, 3, 4, 0.0)], {}),
    ],
    ids=["list", "offer", "pair", "long"],
)
def test_a_field_of_entries_stays_with_its_items_from_row_to_slab(spark, monkeypatch, schema, rows, options):
    def read_price(rows, field, now):
        rows.add(price=F.col(f"c{rows.roles.used.index('p')}"))

    monkeypatch.setattr(fields, "FIELDS", [*fields.FIELDS, PRICE])
    monkeypatch.setitem(optional.READERS, PRICE, read_price)
    settings = Priced.of({"price": "p", **options})
    with ExitStack() as cleanup:
        observations = observations_of(spark.createDataFrame(rows, schema), settings, 0)
        [chunk] = unpack(packed(observations, settings, cleanup, pairs=False).frame._collect_as_arrow())
    [slab] = Selection().of(chunk).slabs(chunk.keys["key"].to_numpy())
    assert slab.items[0] == 3
    assert_allclose(slab.carried[PRICE], 10 * slab.items)


def block_of(items, places, prices):
    sizes, ones = np.array([len(row) for row in items]), np.ones(len(items))
    carried = {PRICE: np.concatenate(prices).astype(float)}
    slabs = slabs_of(np.concatenate(items), sizes, np.concatenate(places).astype(float), ones, ones, carried)
    return RankingBlock.of(list(slabs))


def test_observations_merge_only_if_the_field_agrees_and_a_draw_flips_it():
    [slab] = block_of([[0, 1]] * 4, [[1, 2]] * 3 + [[1, 1]], [[5, 6], [5, 6], [5, 7], [8, 9]]).slabs
    found = sorted(zip(slab.items.T.tolist(), slab.carried[PRICE].T.tolist(), slab.weight, strict=True))
    assert found == [([0, 1], [5, 6], 2), ([0, 1], [5, 7], 1), ([0, 1], [8, 9], 0.5), ([1, 0], [9, 8], 0.5)]


def test_one_more_term_gets_its_gradient_and_hessian_from_the_same_kernels():
    random = np.random.default_rng(0)
    items = [random.permutation(5)[:size] for size in (3, 4, 4, 5, 5)]
    places = [[1, 2, 3], [1, 1, 2, 3], [1, 2, 3, 3], [1, 2, 2, 2, 3], [1, 2, 2, 2, 2]]
    prices = [random.normal(size=len(row)) for row in items]

    def log_likelihood(parameters):
        total = 0
        for row, place, price in zip(items, map(np.array, places), prices, strict=True):
            worths = np.exp(parameters[row] + parameters[5] * price)
            for tier in np.unique(place)[:-1]:  # Efron's rule
                tied, behind = worths[place == tier], worths[place > tier].sum()
                total += np.log(tied / (behind + tied.sum() * np.arange(len(tied), 0, -1) / len(tied))).sum()
        return total

    def slopes(function, at):
        return np.array([function(at + nudge) - function(at - nudge) for nudge in 1e-4 * np.eye(6)]) / 2e-4

    at, probe = random.normal(size=(2, 6))
    information = -slopes(lambda near: slopes(log_likelihood, near), at)
    blocks = LocalBlocks([block_of(items, places, prices)])
    model = MaximumLikelihood(blocks, 5, Phantom(0)).with_terms([PriceTerm(5)], 1)
    flows, jacobian = model.flows(at, probe), model.transposed_jacobian(at)
    assert_allclose(flows.gain - flows.loss, slopes(log_likelihood, at), atol=1e-6)
    assert_allclose(flows.pull, information @ probe, atol=1e-5)
    assert_allclose(jacobian.times(np.eye(6)), information, atol=1e-5)
    assert_allclose(jacobian.diagonal, np.diag(information), atol=1e-5)


@pytest.mark.parametrize("prior", [0, 0.5])
@pytest.mark.parametrize("graph", ["uniform", "skill"])
def test_the_solver_fits_the_terms_coefficient_beside_the_scores(graph, prior):
    random, world = np.random.default_rng(0), World(40, 2, graph, reach=0.05)
    pairs = world.sets(3000, random)
    prices = random.normal(size=pairs.shape) + world.scores[pairs]  # the better items cost more
    order = np.argsort(0.7 * prices - world.scores[pairs] - random.gumbel(size=pairs.shape))
    pairs, prices = (np.take_along_axis(values, order, axis=1) for values in (pairs, prices))

    rows, expected = np.c_[np.eye(40)[pairs[:, 0]] - np.eye(40)[pairs[:, 1]], prices @ [1, -1]], np.zeros(41)
    for _ in range(30):  # Newton's method
        upsets, games = expit(-rows @ expected), np.r_[np.full(40, prior), 0]
        information = rows.T * (upsets * (1 - upsets)) @ rows + np.diag(games / (1 + np.cosh(expected)))
        expected += np.linalg.lstsq(information, rows.T @ upsets - games * np.tanh(expected / 2), 1e-12)[0]

    blocks = LocalBlocks([block_of(pairs, [[1, 2]] * 3000, prices)])
    model = MaximumLikelihood(blocks, 40, Phantom(prior)).with_terms([PriceTerm(40)], 1)
    found = solve(
        model, with_coefficients(Partition.whole(40), 1), tolerance=1e-7, budget=PassBudget(blocks, 60)
    )
    assert_allclose(found.scores, expected, atol=1e-6)
    assert found.scores[40] == pytest.approx(-0.7, abs=0.1)
