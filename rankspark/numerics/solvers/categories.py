"""Fit overall scores and those of all categories together, by Newton's method from the pooled fit.

The spread of the deviations is learned first, by the moment equation of Fay and Herriot (1979).
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.optimize import brentq

from rankspark.core.typing import Floats
from rankspark.numerics.data.graph import Partition
from rankspark.numerics.data.operators import Matrix
from rankspark.numerics.data.sweeps import Blocks, PassBudget
from rankspark.numerics.models.hierarchical_prior import HierarchicalPrior, Hierarchy
from rankspark.numerics.models.item_information import ItemInformation
from rankspark.numerics.models.parameters import Parameters
from rankspark.numerics.models.plackett_luce import MaximumLikelihood
from rankspark.numerics.models.priors import Flat, Prior
from rankspark.numerics.solvers.fay_herriot import SPREADS
from rankspark.numerics.solvers.fixed_point import Solution, not_converged
from rankspark.numerics.solvers.pcg import conjugate_gradients
from rankspark.numerics.solvers.search_direction import LONGEST_STEP, longest

_USUAL_SPREAD = 0.5
"""It counts as one more deviation, which steadies a tiny log."""
_ROUGH_TOLERANCE, _STEP_TOLERANCE = 0.05, 0.01
_SAFETY, _OVERSHOOT = 3.0, 0.25


@dataclass(frozen=True)
class StarPreconditioner:
    """Inverts the Hessian as if no item met another, which leaves a star for each item.

    No result resists a shift of a whole board, so those directions are added by themselves.
    """

    prior: HierarchicalPrior
    diagonal: Floats
    """Of the Hessian, without the ties between items and their parents."""
    boards: Partition
    """Of the items: each is a set that is linked, and in one category."""
    prior_precisions: Floats

    @cached_property
    def messages(self) -> Floats:
        """The precision that each item's results in one category lend to its overall score."""
        precision = self.prior.precision
        return self.prior.hierarchy.in_category * self.diagonal * precision / (self.diagonal + precision)

    @cached_property
    def pivots(self) -> Floats:
        hierarchy = self.prior.hierarchy
        others = np.where(
            hierarchy.in_category, self.prior.precision, hierarchy.sum_categories(self.messages)
        )
        return self.diagonal + others

    def __call__(self, residuals: Floats) -> Floats:
        hierarchy, pivots, items = self.prior.hierarchy, self.pivots[:, None], len(self.boards.labels)
        shares = hierarchy.in_category[:, None] * self.prior.precision / pivots
        solved = (residuals + hierarchy.sum_categories(shares * residuals)) / pivots
        solved += shares * solved[hierarchy.parents]

        boards, in_category = self.boards, hierarchy.in_category[:items]
        stiffness = boards.sums(np.where(in_category, self.prior.precision, self.prior_precisions[:items]))
        totals = boards.sums((residuals + hierarchy.sum_categories(residuals))[:items])
        shifts = np.divide(totals.T, stiffness, out=np.zeros(totals.T.shape), where=stiffness > 0).T
        shifts = shifts[boards.labels]
        solved[:items] += shifts + in_category[:, None] * shifts[hierarchy.parents[:items]]
        return solved


def linearise(
    model: MaximumLikelihood, point: Floats, boards: Partition, damping: Floats | float = 0.0
) -> tuple[Matrix, StarPreconditioner]:
    """The Hessian, and its preconditioner. Takes one pass."""
    prior, hessian = model.prior, model.transposed_jacobian(point)
    assert isinstance(prior, HierarchicalPrior)
    own = np.maximum(hessian.diagonal - prior.precision * prior.hierarchy.ties.diagonal(), 0) + damping
    return hessian, StarPreconditioner(prior, own + 1e-12, boards, prior.prior_precisions(point))


@dataclass(frozen=True)
class CategorySolver:
    blocks: Blocks
    """Each observation is among the items of its category."""
    parameters: Parameters
    hierarchy: Hierarchy
    boards: Partition
    budget: PassBudget

    def fit(self, pooled: Floats, of_pooled: Prior, tolerance: float) -> tuple[MaximumLikelihood, Solution]:
        """From the pooled fit's parameters, and its prior."""
        point = self.hierarchy.place(pooled)[self.hierarchy.parents]
        for enough in (_ROUGH_TOLERANCE, tolerance):
            prior = self._learn_prior(point, of_pooled)
            model = MaximumLikelihood(self.blocks, len(point), prior, self.parameters.design)
            point, error = self._solve(model, point, enough)
        return model, Solution(point, error, spectral_gap=1.0)

    def _learn_prior(self, point: Floats, of_pooled: Prior) -> HierarchicalPrior:
        """From each item's direct estimates in its categories, around their own weighted mean."""
        design, items = self.parameters.design, self.parameters.items
        measured = ItemInformation.of(self.blocks, point, design)[:items]
        variance = measured.variance * measured.untied_shares(Partition.whole(items))
        noise = float(f"{variance.sum() / measured.information.sum():.2g}")
        gradient = _gradient(MaximumLikelihood(self.blocks, len(point), Flat(), design), point)[:items]

        own = self.hierarchy.in_category[:items]
        information, variance = measured.information[own], variance[own]
        weighted = information * point[:items][own] + gradient[own]
        alike = Partition(np.unique(self.hierarchy.parents[:items][own], return_inverse=True)[1])
        free = (1 - 1 / self.boards.sizes[self.boards.labels])[own]  # the log cannot show a board's level

        def excess(log_spread: float) -> float:
            spread = np.exp(log_spread)
            per_information = 1 / (information + noise / spread**2)
            shrinkage, shrunk = information * per_information, weighted * per_information
            shares = shrinkage / alike.per_item(alike.sums(shrinkage))
            residuals = shrunk - shares * alike.per_item(alike.sums(shrunk))
            expected = ((shrinkage * spread) ** 2 + variance * per_information**2) * free @ (1 - shares)
            return float(residuals @ residuals - expected + _USUAL_SPREAD**2 - spread**2)

        least, most = np.log(SPREADS)
        found = least if excess(least) <= 0 else most if excess(most) >= 0 else brentq(excess, least, most)
        return HierarchicalPrior(self.hierarchy, of_pooled, noise / float(f"{np.exp(found):.2g}") ** 2, noise)

    def _solve(self, model: MaximumLikelihood, point: Floats, tolerance: float) -> tuple[Floats, float]:
        budget = self.budget
        strengths = self.parameters.levels.stop
        gradient = _gradient(model, point)
        error = np.inf
        while budget.used <= budget.limit:
            damping = np.abs(gradient) / LONGEST_STEP * (np.arange(len(point)) < strengths)
            hessian, precondition = linearise(model, point, self.boards, damping)
            step = conjugate_gradients(
                partial(_damped_product, hessian, damping),
                precondition,
                gradient[:, None],
                _STEP_TOLERANCE,
                lambda: budget.used <= budget.limit,
            )[:, 0]
            error = _SAFETY * longest(step[:strengths])
            if error <= tolerance and budget.used <= budget.limit:
                return point + step, error
            uphill, gradient = gradient @ step, _gradient(model, point + step)
            while -(gradient @ step) > _OVERSHOOT * uphill and budget.used <= budget.limit:
                step, uphill = step / 2, uphill / 2
                gradient = _gradient(model, point + step)
            point = point + step
        raise not_converged(error, tolerance, budget.limit)


def _gradient(model: MaximumLikelihood, point: Floats) -> Floats:
    positive, negative, _ = model.gradient_parts(point, None)
    return positive - negative


def _damped_product(hessian: Matrix, damping: Floats, vectors: Floats) -> Floats:
    return hessian.times(vectors) + damping[:, None] * vectors
