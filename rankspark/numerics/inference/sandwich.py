"""Variances of scores, cᵀ H⁻¹ V H⁻ᵀ c, for many contrasts c in each pass."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np
from scipy import sparse

from rankspark.core.errors import ConvergenceError
from rankspark.core.typing import Flags, Floats, Ints
from rankspark.numerics.data.graph import Centring, Partition
from rankspark.numerics.data.operators import Matrix
from rankspark.numerics.data.sweeps import Blocks
from rankspark.numerics.models.base import Model
from rankspark.numerics.models.design import Design
from rankspark.numerics.models.information import Laplacian
from rankspark.numerics.models.item_information import ItemInformation
from rankspark.numerics.models.plackett_luce import MaximumLikelihood
from rankspark.numerics.solvers.fixed_point import Solution
from rankspark.numerics.solvers.multilevel.aggregates import MOST_AGGREGATES, find_aggregates
from rankspark.numerics.solvers.multilevel.coarse import CoarseOperator
from rankspark.numerics.solvers.pcg import conjugate_gradients, dots

_DIRECTIONS = 12
_MOST_ITERATIONS = 300
_SOLVE_TOLERANCE = 3e-4
_LOCAL_TOLERANCE = 0.01
"""Of the variance, so half as much of the standard error."""
_LOCAL_HOPS = 3


class Covariance(Protocol):
    """How the errors of a fit's scores go together."""

    @property
    def model(self) -> Model: ...

    @property
    def solution(self) -> Solution: ...

    @property
    def components(self) -> Partition: ...

    @property
    def groups(self) -> Partition: ...

    @property
    def scores(self) -> Floats: ...

    @property
    def item_information(self) -> ItemInformation: ...

    def item_information_at(self, scores: Floats) -> ItemInformation: ...

    @property
    def own_variances(self) -> Floats:
        """Each score's variance if all other parameters were known."""

    @property
    def prior_shares(self) -> Floats:
        """Of those variances."""

    def covariances(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """Two sets of columns, whose inner products within a group are the covariances of its contrasts."""


@dataclass
class Sandwich:
    """The `Covariance` of scores alone. H is the Jacobian of the model's equations, and V their variance."""

    model: Model
    observations: Blocks
    solution: Solution
    components: Partition
    groups: Partition

    @property
    def scores(self) -> Floats:
        return self.solution.scores

    @cached_property
    def _transposed(self) -> Matrix:
        return self.model.transposed_jacobian(self.solution.scores)

    @cached_property
    def item_information(self) -> ItemInformation:
        return self.item_information_at(self.scores)

    def item_information_at(self, scores: Floats) -> ItemInformation:
        return ItemInformation.of(self.observations, scores, Design())

    @cached_property
    def variance(self) -> Laplacian:
        untied = self.groups.per_item(self.item_information.untied_shares(self.groups))
        return replace(self.model.variance(self.solution.scores, self.observations), scales=untied)

    @property
    def _hessian_diagonal(self) -> Floats:
        return self._transposed.diagonal

    @cached_property
    def own_variances(self) -> Floats:
        return self.variance.diagonal / self._hessian_diagonal / self._hessian_diagonal

    @property
    def prior_shares(self) -> Floats:
        return self.variance.prior.diagonal / self.variance.diagonal

    def covariances(self, contrasts: Floats) -> tuple[Floats, Floats]:
        influences = self.influences(contrasts)
        return influences, self.variance.times(influences)

    @cached_property
    def _coarse(self) -> CoarseOperator:
        scores, fitted = self.solution.scores, self.solution.coarse
        if fitted:
            aggregates = fitted.aggregates
        elif self.model.size <= MOST_AGGREGATES:
            aggregates = find_aggregates(self.model, scores, self._hessian_diagonal, self.components)
        else:  # the graph mixes well, so only the components' offsets are slow
            aggregates = self.components
        return CoarseOperator(self.model, scores, self._hessian_diagonal, aggregates, self.components)

    def influences(self, contrasts: Floats) -> Floats:
        """Solve Hᵀ u = c for every column, by truncated generalised conjugate residuals.

        The residual is preconditioned, so it measures the error in slow directions too.
        """
        if isinstance(self.model, MaximumLikelihood) and self.model.prior.edges:
            # The coarse operator only approximates such a prior, which can stall the residuals.
            precondition = partial(self._coarse.solve_transposed, diagonal=self._hessian_diagonal)
            return conjugate_gradients(self._transposed.times, precondition, contrasts, _SOLVE_TOLERANCE)
        scale = np.sqrt(self._hessian_diagonal)[:, None]
        solved = np.zeros(contrasts.shape)
        residual = self._coarse.solve_transposed(contrasts, self._hessian_diagonal) * scale
        enough = _SOLVE_TOLERANCE**2 * dots(residual, residual)
        history: list[tuple[Floats, Floats]] = []
        for _ in range(_MOST_ITERATIONS):
            if np.all(dots(residual, residual) <= enough):
                return solved
            direction = residual / scale
            effect = (
                self._coarse.solve_transposed(self._transposed.times(direction), self._hessian_diagonal)
                * scale
            )
            for old_direction, old_effect in history:
                overlap = dots(effect, old_effect)
                direction -= overlap * old_direction
                effect -= overlap * old_effect
            length = np.sqrt(dots(effect, effect)) + 1e-300
            history = [*history[1 - _DIRECTIONS :], (direction / length, effect / length)]
            share = dots(residual, effect) / length / length
            solved += share * direction
            residual -= share * effect
        raise ConvergenceError("The standard errors did not converge. Raise --prior, or drop --intervals.")

    def local_influences(self, targets: Ints, centring: Centring) -> tuple[sparse.csr_array, Flags]:
        """Influences on centred scores, as sparse columns, and which of them are accurate.

        In a large graph that mixes well, an item's influence fades within an edge or two. So residuals are
        pushed outwards only where they matter, and each pass touches a sliver of the log.
        """
        size, columns = self.model.size, np.arange(len(targets))
        inverse = sparse.diags_array(1 / self._hessian_diagonal)
        residual = sparse.csr_array((np.ones(len(targets)), (targets, columns)), shape=(size, len(targets)))
        solved = sparse.csr_array(residual.shape)
        allowed = (
            _LOCAL_TOLERANCE * min(self.solution.spectral_gap or 1.0, 0.5) / self._hessian_diagonal[targets]
        )
        left_out = self._centring_energy(targets, centring)
        accurate = np.zeros(len(targets), bool)
        for _ in range(_LOCAL_HOPS):
            push = (inverse @ residual).tocoo()
            energy = push.data**2 * self._hessian_diagonal[push.row]
            matters = (energy > allowed[push.col] / 2000) & ~accurate[push.col]
            if not matters.any():
                break
            push = sparse.csr_array((push.data[matters], (push.row[matters], push.col[matters])), push.shape)
            solved, residual = solved + push, residual - self._transposed.times_sparse(push)
            accurate = (1 / self._hessian_diagonal) @ residual.power(2) + left_out <= allowed
        return solved + (inverse @ residual).multiply(solved != 0), accurate

    def _centring_energy(self, targets: Ints, centring: Centring) -> Floats:
        """The scale of what a local solve leaves out: the group's mean, and its components' offsets."""
        groups = centring.groups
        energy = groups.sums(centring.weights**2 / self._hessian_diagonal)
        owners = np.empty(len(self.components), np.intp)
        owners[self.components.labels] = groups.labels
        shares = np.where(
            self.components.sizes < groups.sizes[owners], self.components.sums(centring.weights), 1
        )
        prior_precisions = self.components.sums(self.variance.prior.diagonal) / 2 + 1e-300
        others = shares**2 / prior_precisions * (shares < 1)
        own = self.components.labels[targets]
        levels = (
            np.bincount(owners, others)[owners[own]]
            - others[own]
            + (1 - shares[own]) ** 2 / prior_precisions[own]
        )
        return energy[groups.labels[targets]] + levels
