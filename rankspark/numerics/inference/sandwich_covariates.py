"""The errors of a fit that has teams, factors, effects or voters: H⁻¹ V H⁻¹ over all of its parameters.

Global parameters tie all groups together, so one column could no longer carry a contrast for each group. So a
grouped score's error is taken in two parts: its own, with the global parameters fixed, and the few directions
in which all scores follow those.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from rankspark.core.errors import InputError
from rankspark.core.typing import Floats, Ints
from rankspark.numerics.data.graph import Centring, Partition
from rankspark.numerics.data.operators import Diagonal, Matrix
from rankspark.numerics.inference.cluster_robust import ClusterRobustVariance
from rankspark.numerics.inference.standard_errors import EXACT_WORK, FLOATS_PER_SOLVE
from rankspark.numerics.models.choice_stages import ChoiceStages
from rankspark.numerics.models.information import InformationOperator, Laplacian
from rankspark.numerics.models.item_information import ItemInformation
from rankspark.numerics.models.plackett_luce import MaximumLikelihood
from rankspark.numerics.solvers.fixed_point import Solution
from rankspark.numerics.solvers.newton import NewtonSolver
from rankspark.numerics.solvers.pcg import Hessian

_SOLVE_TOLERANCE = 3e-4
_STALE = 2e-3
"""A matrix from so near the solution gives the same errors, to a part in a thousand."""
_MOST_FOLLOWED, _MOST_FOLLOWED_CELLS = 1000, 20_000_000
_FEWEST_EXACT_LEVELS = 50


@dataclass
class CovariateSandwich:
    """A `Covariance`."""

    newton: NewtonSolver
    model: MaximumLikelihood
    solution: Solution
    has_voters: bool

    def __post_init__(self) -> None:
        newton, self._point = self.newton, self.solution.scores
        self.components = newton.components
        self.groups = newton.groups
        self._items = newton.parameters.items
        self.scores, self._globals = self._point[: self._items], len(self._point) - self._items
        is_too_wide = self._globals > _MOST_FOLLOWED or self._globals * self._items > _MOST_FOLLOWED_CELLS
        if len(self.groups) > 1 and is_too_wide:
            raise InputError(
                f"With --group-by, --intervals takes at most {_MOST_FOLLOWED:,} levels and effects, and "
                f"{_MOST_FOLLOWED_CELLS:,} of those times items, but there are {self._globals:,} and "
                f"{self._items:,}."
            )
        self._information_matrix = newton.information_matrix(self._point, _STALE)
        self._hessian = newton.hessian(self.model.prior, self._information_matrix)
        self._of_prior = self.model.prior.variance(self._point)

    @cached_property
    def item_information(self) -> ItemInformation:
        return self.item_information_at(self.scores)

    def item_information_at(self, scores: Floats) -> ItemInformation:
        point = np.r_[scores, self._point[self._items :]]
        return ItemInformation.of(self.model.blocks, point, self.model.design)[: self._items]

    @cached_property
    def _untied(self) -> float:
        return float(self.item_information.untied_shares(Partition.whole(self._items))[0])

    @cached_property
    def _of_model(self) -> Matrix:
        """V, as the model has it, without ties or the prior."""
        information_builder, point = self.newton.information_builder, self._point
        if np.array_equal(self.item_information.variance, self.item_information.information):  # no weights
            return self._information_matrix
        if information_builder.is_materialised:
            return information_builder.at(point, ChoiceStages.variance_rates)
        operator = InformationOperator(ChoiceStages.variance_rates, self.model.design)
        return Laplacian(self.model.blocks, operator, point, Diagonal(np.zeros(len(point))))

    @cached_property
    def _cluster_robust(self) -> ClusterRobustVariance:
        information = np.r_[
            self.item_information.information, self._information_matrix.diagonal[self._items :]
        ]
        hessian_diagonal = information + self.model.prior.curvature(self._point).diagonal
        parameters = self.newton.parameters
        return ClusterRobustVariance(
            self.model.blocks,
            parameters,
            self._point,
            self._of_model,
            information,
            hessian_diagonal,
            self._untied,
        )

    def _variance_times(self, vectors: Floats, groups: Ints | None = None) -> Floats:
        if self.has_voters:
            return self._cluster_robust.times(vectors, groups) + self._of_prior.times(vectors)
        return self._untied * self._of_model.times(vectors) + self._of_prior.times(vectors)

    @cached_property
    def _own(self) -> tuple[Floats, Floats]:
        """Each parameter's variance if all others were known, and the prior's share of it."""
        observed = (
            self._cluster_robust.diagonal if self.has_voters else self._untied * self._of_model.diagonal
        )
        total = observed + self._of_prior.diagonal + 1e-300
        return total / self._hessian.diagonal / self._hessian.diagonal, self._of_prior.diagonal / total

    @property
    def own_variances(self) -> Floats:
        return self._own[0][: self._items]

    @property
    def prior_shares(self) -> Floats:
        return self._own[1][: self._items]

    def covariances(self, contrasts: Floats) -> tuple[Floats, Floats]:
        rhs = np.r_[contrasts, np.zeros((self._globals, contrasts.shape[1]))]
        is_grouped = len(self.groups) > 1
        hessian = self._with_globals_fixed if is_grouped and self._globals else self._hessian
        influences = hessian.solve(rhs, _SOLVE_TOLERANCE)
        spread = self._variance_times(influences, self.groups.labels if is_grouped else None)
        if not self._globals:
            return influences, spread
        products = hessian.solve(spread, _SOLVE_TOLERANCE)[: self._items]
        for left, right in zip(*self._followed, strict=True) if is_grouped else ():
            products += left[:, None] * self.groups.per_item(self.groups.sums(right[:, None] * contrasts))
        return contrasts, products

    @cached_property
    def _with_globals_fixed(self) -> Hessian:
        return self.newton.hessian(self.model.prior, self._information_matrix, free=self._items)

    @cached_property
    def _followed(self) -> tuple[Floats, Floats]:
        """Rows l and r, such that Σ l rᵀ is what the global parameters add to the scores' covariances."""
        parameters, items = self.newton.parameters, self._items
        moves = sparse.eye_array(parameters.size, self._globals, k=-items).toarray()
        # The log says nothing of these moves, so each gets a column to itself, clear of others' rounding.
        for factor in parameters.families[1:]:
            moves[factor, factor.start - items] = 1
        if parameters.has_extra_member:
            moves[:items, -1] = -1
        moves -= self._with_globals_fixed.solve(self._hessian.times(moves), _SOLVE_TOLERANCE / 10)
        hessian_diagonal, spread = moves.T @ self._hessian.times(moves), self._variance_times(moves)
        units = 1 / np.sqrt(np.diag(hessian_diagonal))
        inverse = units * np.linalg.inv(units * hessian_diagonal * units[:, None]) * units[:, None]
        with_own = (
            self.groups.centred(self._with_globals_fixed.solve(spread, _SOLVE_TOLERANCE)[:items]) @ inverse
        )
        of_shared, follows = inverse @ (moves.T @ spread) @ inverse, self.groups.centred(moves[:items])
        return np.c_[follows @ of_shared + with_own, follows].T, np.c_[follows, with_own].T

    def global_errors(self, centring: Centring, entries: int) -> Floats:
        """Of the centred levels and the coefficients. `entries` is what a product with the Hessian costs.

        Past what can be afforded, a level gets its own variance, and the mean excess of a sample of its
        factor.
        """
        parameters, own = self.newton.parameters, self._own[0]
        affordable = EXACT_WORK // (entries + 20 * len(own))
        samples = [
            np.unique(
                np.linspace(span.start, span.stop - 1, max(_FEWEST_EXACT_LEVELS, affordable))
                .round()
                .astype(int)
            )
            for span in parameters.families[1:]
        ]
        exact, variances = np.concatenate([*samples, np.arange(parameters.levels.stop, len(own))]), own.copy()
        width = max(8, FLOATS_PER_SOLVE // len(own))
        for batch in (exact[start : start + width] for start in range(0, len(exact), width)):
            influences = self._hessian.solve(parameters.contrasts(batch, centring), _SOLVE_TOLERANCE)
            variances[batch] = np.einsum("ij,ij->j", influences, self._variance_times(influences))
        for span, sample in zip(parameters.families[1:], samples, strict=True):
            others = np.setdiff1d(np.arange(span.start, span.stop), sample)
            variances[others] += max(np.mean(variances[sample] - own[sample]), 0)
        return np.sqrt(np.maximum(variances[self._items :], 0))
