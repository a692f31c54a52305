"""Variances of scores, cᵀ H⁻¹ V H⁻ᵀ c, for many contrasts c in each pass."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from rankspark.errors import ConvergenceError
from rankspark.numerics.clusters import find_clusters
from rankspark.numerics.coarse import Coarse
from rankspark.numerics.graph import Partition
from rankspark.numerics.models import Model, RankCentrality
from rankspark.numerics.pairs import PairBlock
from rankspark.numerics.solver import Solution
from rankspark.numerics.sweeps import Blocks, Flags, Floats, Ints, Sum, VectorTotal
from rankspark.numerics.variance import Spread

_INFORMATION = Spread("information")
_DIRECTIONS = 12
_MOST_ITERATIONS = 300
_SOLVE_TOLERANCE = 3e-4
_LOCAL_TOLERANCE = 0.01
"""Of the variance, so half as much of the standard error."""
_LOCAL_HOPS = 3


@dataclass
class Sandwich:
    """H is the Jacobian of the model's equations, and V the variance of their terms, at the solution."""

    model: Model
    observations: Blocks
    spread: Spread
    solution: Solution
    components: Partition

    @cached_property
    def _worths(self) -> Floats:
        return np.exp(self.solution.scores)

    @cached_property
    def _prior_variance(self) -> Floats:
        if isinstance(self.model, RankCentrality):
            return 2 * self.model.prior * self._worths
        return self.model.prior_stiffness(self.solution.scores)

    def _diagonal_of(self, spread: Spread) -> Floats:
        total = VectorTotal(self.model.size)
        return self.observations.sweep(spread.diagonal, total, self._worths) + self._prior_variance

    @cached_property
    def _stiffness(self) -> Floats:
        """The diagonal of H."""
        if isinstance(self.model, RankCentrality):
            return self._worths * (self.model.losses + self.model.prior)
        return self._diagonal_of(_INFORMATION)

    @cached_property
    def own_variances(self) -> Floats:
        """Each score's variance if all other scores were known."""
        return self._diagonal_of(self.spread) / self._stiffness / self._stiffness

    def variance_times(self, vectors: Floats) -> Floats:
        product = self.observations.sweep(
            self.spread.times, VectorTotal(*vectors.shape), self._worths, vectors
        )
        return product + self._prior_variance[:, None] * vectors

    def _transposed_times(self, vectors: Floats) -> Floats:
        blocks, total = self.model.blocks, VectorTotal(*vectors.shape)
        if isinstance(self.model, RankCentrality):
            lost = blocks.sweep(PairBlock.transposed_times, total, vectors)
            return self._stiffness[:, None] * vectors - self._worths[:, None] * lost
        product = blocks.sweep(_INFORMATION.times, total, self._worths, vectors)
        return product + self._prior_variance[:, None] * vectors

    @cached_property
    def _coarse(self) -> Coarse:
        scores, fitted = self.solution.scores, self.solution.coarse
        if fitted:
            clusters = fitted.clusters
        elif self.model.size <= 1024:
            clusters = find_clusters(self.model.blocks, self._worths, self._stiffness, self.components)
        else:  # the graph mixes well, so only the components' levels are slow
            clusters = self.components
        return Coarse(self.model, scores, self._stiffness, clusters, self.components)

    def influences(self, contrasts: Floats) -> Floats:
        """Solve Hᵀ u = c for every column, by truncated generalised conjugate residuals.

        The residual is preconditioned, so it measures the error in slow directions too.
        """
        scale = np.sqrt(self._stiffness)[:, None]
        solved = np.zeros(contrasts.shape)
        residual = self._coarse.solve_transposed(contrasts, self._stiffness) * scale
        enough = _SOLVE_TOLERANCE**2 * _dots(residual, residual)
        history: list[tuple[Floats, Floats]] = []
        for _ in range(_MOST_ITERATIONS):
            if np.all(_dots(residual, residual) <= enough):
                return solved
            direction = residual / scale
            effect = self._coarse.solve_transposed(self._transposed_times(direction), self._stiffness) * scale
            for old_direction, old_effect in history:
                overlap = _dots(effect, old_effect)
                direction -= overlap * old_direction
                effect -= overlap * old_effect
            length = np.sqrt(_dots(effect, effect)) + 1e-300
            history = [*history[1 - _DIRECTIONS :], (direction / length, effect / length)]
            share = _dots(residual, effect) / length / length
            solved += share * direction
            residual -= share * effect
        raise ConvergenceError("The standard errors did not converge. Raise --prior, or drop --intervals.")

    def local_influences(self, targets: Ints, groups: Partition) -> tuple[sparse.csr_array, Flags]:
        """Influences on centred scores, as sparse columns, and which of them are accurate.

        In a large graph that mixes well, an item's influence fades within a link or two. So residuals are
        pushed outwards only where they matter, and each pass touches a sliver of the log.
        """
        size, columns = self.model.size, np.arange(len(targets))
        inverse = sparse.diags_array(1 / self._stiffness)
        residual = sparse.csr_array((np.ones(len(targets)), (targets, columns)), shape=(size, len(targets)))
        solved = sparse.csr_array(residual.shape)
        allowed = _LOCAL_TOLERANCE * min(self.solution.spectral_gap or 1.0, 0.5) / self._stiffness[targets]
        centring = self._centring_energy(targets, groups)
        accurate = np.zeros(len(targets), bool)
        for _ in range(_LOCAL_HOPS):
            push = (inverse @ residual).tocoo()
            energy = push.data**2 * self._stiffness[push.row]
            matters = (energy > allowed[push.col] / 2000) & ~accurate[push.col]
            if not matters.any():
                break
            push = sparse.csr_array((push.data[matters], (push.row[matters], push.col[matters])), push.shape)
            solved, residual = solved + push, residual - self._transposed_times_sparse(push)
            accurate = (1 / self._stiffness) @ residual.power(2) + centring <= allowed
        return solved + (inverse @ residual).multiply(solved != 0), accurate

    def _centring_energy(self, targets: Ints, groups: Partition) -> Floats:
        """The scale of what a local solve leaves out: the group's mean, and its components' levels."""
        energy = groups.sums(1 / self._stiffness) / groups.sizes**2
        owners = np.empty(len(self.components), np.intp)
        owners[self.components.labels] = groups.labels
        shares = self.components.sizes / groups.sizes[owners]
        tethers = self.components.sums(self._prior_variance) / 2 + 1e-300
        others = shares**2 / tethers * (shares < 1)
        own = self.components.labels[targets]
        levels = (
            np.bincount(owners, others)[owners[own]] - others[own] + (1 - shares[own]) ** 2 / tethers[own]
        )
        return energy[groups.labels[targets]] + levels

    def _transposed_times_sparse(self, vectors: sparse.csr_array) -> sparse.csr_array:
        if isinstance(self.model, RankCentrality):
            lost = self.model.blocks.sweep(PairBlock.transposed_times_sparse, Sum(), vectors)
            return sparse.diags_array(self._stiffness) @ vectors - sparse.diags_array(self._worths) @ lost
        product = self.model.blocks.sweep(_INFORMATION.times_sparse, Sum(), self._worths, vectors)
        return product + sparse.diags_array(self._prior_variance) @ vectors

    def local_variances(self, influences: sparse.csr_array) -> Floats:
        kernel = partial(self.spread.times_sparse, masked=True)
        product = self.observations.sweep(kernel, Sum(), self._worths, influences)
        return influences.multiply(product).sum(axis=0) + self._prior_variance @ influences.power(2)


def _dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->j", first, second)
