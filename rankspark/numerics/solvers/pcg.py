"""The Hessian of a model with teams, factors or effects, and linear solves with it by conjugate gradients."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import sparse

from rankspark.core.errors import ConvergenceError
from rankspark.core.fields import DIFFERENCES, LEVELS
from rankspark.core.typing import Floats, Ints
from rankspark.numerics.data.graph import Partition
from rankspark.numerics.data.operators import Diagonal, Matrix
from rankspark.numerics.data.ranking_block import RankingBlock
from rankspark.numerics.data.slabs import Slab
from rankspark.numerics.data.sweeps import Blocks, Piece, VectorAccumulator, whole
from rankspark.numerics.models import kernels
from rankspark.numerics.models.choice_stages import ALL_PAIRS_SIZE, ChoiceStages
from rankspark.numerics.models.information import InformationOperator
from rankspark.numerics.models.parameters import Parameters
from rankspark.numerics.solvers.preconditioner import Arrowhead, CoarseGrid, Inverse

_RIDGE = 1e-9
"""Of the diagonal, added to it.

Directions that nothing decides, such as a flat prior's offset, then stay put.
"""
_MOST_ITERATIONS = 1000


def _entries(slab: Slab, of_items: Ints, of_levels: Ints) -> tuple[Ints, Floats]:
    """A column for each entry: of its nodes, and of its effects."""
    nodes, count = [of_items[slab.members]], slab.items.size
    if LEVELS in slab.carried:
        nodes.append(of_levels[slab.carried[LEVELS]])
    differences = slab.carried.get(DIFFERENCES, np.empty((0, slab.size - 1, len(slab))))
    effects = np.zeros((len(differences), *slab.items.shape))
    effects[:, :-1] = differences
    return np.ascontiguousarray(np.concatenate(nodes)).reshape(-1, count), effects.reshape(-1, count)


def _assemble(
    block: RankingBlock,
    point: Floats,
    labels: Ints,
    rows: Ints,
    columns: Ints,
    *,
    parameters: Parameters,
    rates: Callable[[ChoiceStages], Floats],
    cells: int,
) -> Iterator[Piece]:
    labels, rows, columns = whole(labels), whole(rows), whole(columns)
    of_items, of_levels = np.append(labels[block.span], np.int32(-1)), labels[parameters.levels]
    total = np.zeros(cells)
    for at, _ in parameters.design.stages(block, point):
        nodes, effects = _entries(at.slab, of_items, of_levels)
        for edges in at.edges(rates(at), np.arange(at.slab.items.size).reshape(at.slab.items.shape)):
            kernels.assemble(*edges, nodes, effects, rows, columns, total)
    yield slice(0, cells), total


@dataclass(frozen=True)
class InformationBuilder:
    """Makes the matrices that are summed over a log's stages."""

    blocks: Blocks
    parameters: Parameters
    nodes: CoarseGrid
    largest: int
    """The size of the largest observation."""

    @property
    def is_materialised(self) -> bool:
        """Whether the driver holds such a matrix exactly, so that a product takes no pass."""
        return self.nodes.are_parameters and self.largest <= ALL_PAIRS_SIZE

    def at(
        self, point: Floats, rates: Callable[[ChoiceStages], Floats] = ChoiceStages.information_rates
    ) -> "InformationMatrix":
        nodes, operator = self.nodes, InformationOperator(rates, self.parameters.design)
        kernel = partial(_assemble, parameters=self.parameters, rates=rates, cells=nodes.cells)
        labels = nodes.of_parameters.labels
        cells = self.blocks.sweep(
            kernel, VectorAccumulator(nodes.cells), point, labels, nodes.rows, nodes.columns
        )
        if self.is_materialised:
            diagonal = 2 * cells[nodes.rows + nodes.columns][labels]
        else:
            diagonal = self.blocks.sweep(operator.diagonal, VectorAccumulator(len(point)), point)
        return InformationMatrix(self, operator, point, cells, np.maximum(diagonal, 0))


@dataclass(frozen=True)
class InformationMatrix:
    """The observations' share of a matrix, without the prior's."""

    source: InformationBuilder
    operator: InformationOperator
    point: Floats
    cells: Floats
    """Its sums over the nodes."""
    diagonal: Floats

    def near(self, point: Floats) -> Self:
        """At a point so close that the cells may stand. Products that take a pass are exact there."""
        return replace(self, point=point)

    @cached_property
    def arrowhead(self) -> Arrowhead:
        return Arrowhead.of(self.source.nodes, self.cells)

    def times(self, vectors: Floats) -> Floats:
        if self.source.is_materialised:
            nodes = self.source.nodes.of_parameters
            return self.arrowhead.times(nodes.sums(vectors))[nodes.labels]
        return self.source.blocks.sweep(
            self.operator.times, VectorAccumulator(*vectors.shape), self.point, vectors
        )

    def times_sparse(self, vectors: sparse.csr_array) -> sparse.csr_array:
        """No saving here: a global parameter touches every observation."""
        return sparse.csr_array(self.times(vectors.toarray()))


class Hessian:
    """Of the negated log-posterior: the curvature, plus the prior's, plus `damping` on the diagonal.

    Solves move only the first `free` parameters. On the coarse grid, the prior is `prior_precisions`
    and `prior_cells`.
    """

    def __init__(
        self,
        information: InformationMatrix,
        prior: Matrix | None = None,
        prior_precisions: Floats | float = 0.0,
        prior_cells: Floats | float = 0.0,
        *,
        damping: Floats | float = 0.0,
        free: int | None = None,
    ) -> None:
        size, nodes = len(information.point), information.source.nodes
        self._information = information
        self._prior = prior or Diagonal(np.zeros(size))
        self._free = free or size
        # What rounding leaves of a row that should be empty must not be taken for information.
        hessian_diagonal = np.maximum(information.diagonal + self._prior.diagonal, 1e-250)
        self._added = _RIDGE * hessian_diagonal + damping
        self.diagonal = hessian_diagonal + self._added
        self._nodes = Partition(nodes.of_parameters.labels[: self._free])
        self._node_diagonal = self._nodes.sums(self.diagonal[: self._free])
        added = self._nodes.sums((self._added + prior_precisions)[: self._free])
        self._inverse = Inverse(
            Arrowhead.of(nodes, information.cells + prior_cells), added, self._node_diagonal
        )

    def times(self, vectors: Floats) -> Floats:
        return self._information.times(vectors) + self._prior.times(vectors) + self._added[:, None] * vectors

    def _guess(self, rhs: Floats) -> Floats:
        """Each parameter by its own diagonal; but what a node's parameters do together, by the inverse."""
        guess, rhs = np.zeros(rhs.shape), rhs[: self._free]
        summed = self._nodes.sums(rhs)
        correction = self._inverse.times(summed) - summed / self._node_diagonal[:, None]
        guess[: self._free] = rhs / self.diagonal[: self._free, None] + correction[self._nodes.labels]
        return guess

    def solve(self, rhs: Floats, tolerance: float, may_go_on: Callable[[], bool] = lambda: True) -> Floats:
        return conjugate_gradients(self.times, self._guess, rhs, tolerance, may_go_on)


def conjugate_gradients(
    times: Callable[[Floats], Floats],
    precondition: Callable[[Floats], Floats],
    rhs: Floats,
    tolerance: float,
    may_go_on: Callable[[], bool] = lambda: True,
) -> Floats:
    """For each column, until the residual is that share of `rhs`, in the norm of the inverse."""
    solved, residual = np.zeros(rhs.shape), rhs.copy()
    direction = precondition(residual)
    energy = dots(residual, direction)
    enough = tolerance**2 * energy
    for _ in range(_MOST_ITERATIONS):
        is_open = energy > np.maximum(enough, 0)
        if not (is_open.any() and may_go_on()):
            return solved
        effect = times(direction)
        length = np.divide(energy, dots(direction, effect), out=np.zeros(len(energy)), where=is_open)
        solved += length * direction
        residual -= length * effect
        guess = precondition(residual)
        last_energy, energy = energy, dots(residual, guess)
        direction = (
            guess + np.divide(energy, last_energy, out=np.zeros(len(energy)), where=is_open) * direction
        )
    raise ConvergenceError("The parameters are too weakly linked to be told apart. Raise --prior.")


def dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->j", first, second)
