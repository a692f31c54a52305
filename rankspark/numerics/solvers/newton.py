"""The exact fit with teams, factors or effects, by Newton's method.

The fixed-point step cannot move a coefficient, whose terms have both signs, and would move each member
of a team as if the others stood still. Newton's steps are also the same in any unit, so nothing is rescaled.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count

import numpy as np
from scipy import sparse

from rankspark.core.typing import Floats, Ints
from rankspark.numerics.data.graph import Centring, Partition
from rankspark.numerics.data.ranking_block import RankingBlock
from rankspark.numerics.data.sweeps import Blocks, PassBudget, VectorAccumulator
from rankspark.numerics.models.choice_stages import ChoiceStages
from rankspark.numerics.models.parameters import Parameters, Priors
from rankspark.numerics.models.plackett_luce import MaximumLikelihood
from rankspark.numerics.models.priors import Flat, Prior, PseudoComparisonPrior
from rankspark.numerics.solvers import separation
from rankspark.numerics.solvers.fixed_point import SLOW_GAP, Solution, not_converged
from rankspark.numerics.solvers.multilevel.aggregates import (
    MOST_AGGREGATES,
    aggregate_limit,
    merge_neighbours,
)
from rankspark.numerics.solvers.multilevel.coarse import edges_between, slowest_directions
from rankspark.numerics.solvers.pcg import Hessian, InformationBuilder, InformationMatrix
from rankspark.numerics.solvers.preconditioner import CoarseGrid
from rankspark.numerics.solvers.search_direction import LONGEST_STEP, longest

_STEP_TOLERANCE = 0.01
_SAFETY = 3.0
"""The error is taken to be so many times the last step, which is itself inexact."""
_STALE_MATRIX, _STALE_NODES = 0.1, 0.5
"""How far parameters may move before a materialised matrix is assembled again; and a preconditioner."""
_OVERSHOOT = 0.25
"""A move stands if the slope at its end, downhill, is no more than this share of that at its start."""
_SHORTENED = 0.1, 0.7
"""Otherwise it is cut to where the slope should be zero, within these shares of its length."""
_SUSPECT_STEPS = range(6, 1000, 3)
"""Newton's method has nearly always settled by then, unless there is no peak."""
_MANY_ITEMS = 20_000


def _gradient(at: ChoiceStages, _: Floats) -> Floats:
    return at.gradient()[None]


@dataclass
class NewtonSolver:
    """A log's blocks and the parameters to fit to them. Fits under several priors share what it finds."""

    blocks: Blocks
    parameters: Parameters
    components: Partition
    groups: Partition
    largest: int
    """The size of the largest observation."""
    most_aggregates: int = MOST_AGGREGATES
    _latest: InformationMatrix | None = field(default=None, init=False)
    _prior_cells: tuple[Prior, Floats] | None = field(default=None, init=False)

    @cached_property
    def effect_bounds(self) -> separation.EffectBounds:
        return separation.find_effect_bounds(self.blocks, self.parameters)

    @property
    def penalises_extra_member(self) -> bool:
        """Nobody asked for this effect. So if the larger team always won, it gets a prior and no refusal."""
        return self.parameters.has_extra_member and bool(self.effect_bounds.separates[-1])

    @cached_property
    def _games(self) -> Floats:
        return self.blocks.sweep(RankingBlock.sampled_edge_weights, VectorAccumulator(self.parameters.items))

    @cached_property
    def information_builder(self) -> InformationBuilder:
        aggregates, components = Partition(np.arange(self.parameters.items)), self.components
        if components.sizes.max() > aggregate_limit(components, self.most_aggregates):
            aggregates = merge_neighbours(
                self.blocks,
                RankingBlock.sampled_edges,
                mass=self._games,
                components=components,
                most=self.most_aggregates,
            )
        nodes = CoarseGrid.of(self.parameters, aggregates, components, self.most_aggregates)
        return InformationBuilder(self.blocks, self.parameters, nodes, self.largest)

    @cached_property
    def at_zero(self) -> InformationMatrix:
        return self.information_builder.at(np.zeros(self.parameters.size))

    def model(self, priors: Sequence[Prior]) -> MaximumLikelihood:
        """`priors` has one for each family."""
        parameters, penalised = self.parameters, int(self.penalises_extra_member)
        parts: list[tuple[slice, Prior]] = [
            *zip(parameters.families, priors, strict=True),
            (slice(parameters.levels.stop, parameters.size - penalised), Flat()),
            (slice(parameters.size - penalised, parameters.size), PseudoComparisonPrior(0.5)),
        ]
        return MaximumLikelihood(self.blocks, parameters.size, Priors(parts), parameters.design)

    def units(self, point: Floats) -> Floats:
        """For each parameter, a change that moves some strength by 1.

        For a large coefficient, a share of it.
        """
        units, coefficients = np.ones(len(point)), self.parameters.coefficients
        units[coefficients] = np.maximum(
            1 / self.effect_bounds.reaches, np.abs(point[coefficients]) / LONGEST_STEP
        )
        return units

    def information_matrix(self, point: Floats, stale: float | None = None) -> InformationMatrix:
        latest = self._latest or self.at_zero
        stale = stale or (_STALE_MATRIX if self.information_builder.is_materialised else _STALE_NODES)
        if longest((point - latest.point) / self.units(point)) > stale:
            self._latest = latest = self.information_builder.at(point)
        return latest.near(point)

    def hessian(
        self,
        prior: Prior,
        information_matrix: InformationMatrix,
        *,
        damping: Floats | float = 0.0,
        free: int | None = None,
    ) -> Hessian:
        nodes, point = self.information_builder.nodes, information_matrix.point
        if prior.edges and not (self._prior_cells and self._prior_cells[0] is prior):
            self._prior_cells = (
                prior,
                nodes.laplacian(edges_between(nodes.of_items, self.blocks, prior.edges)),
            )
        cells = self._prior_cells[1] if prior.edges and self._prior_cells else 0.0
        return Hessian(
            information_matrix,
            prior.curvature(point),
            prior.prior_precisions(point),
            cells,
            damping=damping,
            free=free,
        )

    def _gradient(self, model: MaximumLikelihood, point: Floats) -> Floats:
        kernel = partial(model.design.through, work=_gradient, columns=1)
        positive, negative = model.prior.gradient_parts(point)
        return self.blocks.sweep(kernel, VectorAccumulator(model.size, 1), point)[:, 0] + (
            positive - negative
        )

    def solve(
        self,
        model: MaximumLikelihood,
        *,
        tolerance: float,
        budget: PassBudget,
        start: Floats | None = None,
        known_gap: float | None = None,
        on_pass: Callable[[int, float], None] = lambda passes, error: None,
    ) -> Solution:
        """Raises `separation.Separated` if the likelihood has no peak."""
        everyone = Centring(self.groups, np.ones(self.parameters.items, bool))
        point = np.zeros(model.size) if start is None else start
        gradient, error = self._gradient(model, point), np.inf
        for number in count(1):
            step = self._step(model, point, gradient, budget)
            if budget.used > budget.limit:
                break
            error = _SAFETY * longest(self.parameters.centred(step, everyone) / self.units(point))
            on_pass(budget.used, error)
            if error <= tolerance:
                return self._describe(model, point + step, error)
            if number in _SUSPECT_STEPS and error > _STALE_MATRIX:
                separation.check_direction(model, self.parameters, step, self.effect_bounds)
            point, gradient = self._search_line(model, point, step, float(gradient @ step), budget)
        raise not_converged(error, tolerance, budget.limit)

    def _step(self, model: MaximumLikelihood, point: Floats, gradient: Floats, budget: PassBudget) -> Floats:
        damping = np.abs(gradient) / LONGEST_STEP  # which bounds a thin item's step, and fades at the peak
        damping[self.parameters.coefficients] = 0
        hessian = self.hessian(model.prior, self.information_matrix(point), damping=damping)
        return hessian.solve(gradient[:, None], _STEP_TOLERANCE, lambda: budget.used <= budget.limit)[:, 0]

    def _search_line(
        self, model: MaximumLikelihood, point: Floats, step: Floats, uphill: float, budget: PassBudget
    ) -> tuple[Floats, Floats]:
        """The point after as much of the step as does not overshoot, and the gradient there."""
        share = 1.0
        while True:
            gradient = self._gradient(model, point + share * step)
            downhill = -float(gradient @ step)
            if downhill <= _OVERSHOOT * abs(uphill) or budget.used > budget.limit:
                return point + share * step, gradient
            share *= float(np.clip(uphill / (uphill + downhill), *_SHORTENED))

    @cached_property
    def _main_edges(self) -> tuple[Ints, sparse.csr_array]:
        """The aggregates of the largest component, which come last, and who met whom among them."""
        nodes = self.information_builder.nodes
        main = slice(len(nodes.of_items) - nodes.components.sizes[-1], len(nodes.of_items))
        if self.parameters.has_teams:  # their Hessian is no graph: it is negative for team-mates
            edges = edges_between(nodes.of_items, self.blocks, RankingBlock.sampled_edges)[main, main]
        else:
            edges = sparse.csr_array(-np.triu(self.at_zero.arrowhead.stacks[-1][-1], 1))
        return np.arange(main.start, main.stop), edges + edges.T

    def _describe(self, model: MaximumLikelihood, point: Floats, error: float) -> Solution:
        """Add how well the graph mixes, and how much of it the prior has flattened."""
        main, edges = self._main_edges
        aggregates = self.information_builder.nodes.of_items
        items = self.parameters.items
        if len(main) <= 2:
            return Solution(point, error, 1.0)
        degrees, information, prior_precisions = (
            aggregates.sums(values[:items])[main]
            for values in (
                self._games if self.parameters.has_teams else self.at_zero.diagonal,
                (self._latest or self.at_zero).diagonal,
                model.prior_precisions(point),
            )
        )
        [gap], [prior_over_data] = slowest_directions(
            edges, degrees, prior_precisions * degrees.sum() / information.sum(), Partition.whole(len(main))
        )
        is_flattened = prior_over_data > 1 and gap < SLOW_GAP
        return Solution(
            point, error, min(1.0, float(gap)), is_flattened * aggregates.sizes[main].sum() / items
        )

    def resolved(self, model: MaximumLikelihood, point: Floats) -> Floats | None:
        """For each score or level, an estimate of the share that the log decides, and not the prior.

        That is the diagonal of H⁻¹ times the information, from random signs. It is far less than each one's
        own information suggests where a driver keeps one car, or players one team. None where that cannot
        happen.
        """
        parameters = self.parameters
        if not (parameters.has_teams or parameters.factors):
            return None
        width = (
            256 if self.information_builder.is_materialised else 8 if parameters.items < _MANY_ITEMS else 2
        )
        rows, signs = np.arange(parameters.levels.stop), np.zeros((parameters.size, width))
        signs[rows, rows % width] = np.random.default_rng(0).choice([-1.0, 1.0], len(rows))
        information_matrix = self.information_matrix(point)
        kept = self.hessian(model.prior, information_matrix).solve(
            information_matrix.times(signs), _STEP_TOLERANCE
        )
        return (signs * kept).sum(axis=1)
