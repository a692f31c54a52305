"""Iterate a model's equations to their solution, and stop only when the error is small.

A small step does not mean a small error: across a bottleneck, a whole league can be far off while each item
is nearly in balance. So a random probe rides along in the first passes. If it dies out, the graph has no slow
direction. If it lingers, a coarse correction takes over, whose steps do measure the slow directions.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rankspark.errors import ConvergenceError
from rankspark.numerics.anderson import Anderson
from rankspark.numerics.clusters import find_clusters
from rankspark.numerics.coarse import Coarse
from rankspark.numerics.graph import Partition
from rankspark.numerics.models import Flows, MaximumLikelihood, Model, RankCentrality
from rankspark.numerics.sweeps import Floats

SCORE_LIMIT = 300.0
"""Beyond this, the square of a worth leaves the range of a float."""
_WIDEST_START = 30.0
_LONGEST_STEP = 4.0
_WIDEST_STRAIN = 1.0
_STALE_JACOBIAN = 0.7
_STALE_CLUSTERS = 5.0
_PLAIN_PASSES = 20
_MOMENTUM = 0.8
_ROUNDING = 2e-16
_SAFETY = 3.0


@dataclass(frozen=True)
class Solution:
    scores: Floats
    """Log-worths against the phantom item; centred in each component if there is no prior."""
    error: float = 0.0
    """The estimated largest error of a score."""
    spectral_gap: float | None = None
    flattened_share: float = 0.0
    """The share of items in components where the prior outweighs the data along the slowest direction."""
    coarse: Coarse | None = None


def _longest(vector: Floats) -> float:
    return float(max(vector.max(), -vector.min()))


class _Probe:
    """A random vector under the lazy walk. What survives longest is the graph's slowest direction."""

    _LAZINESS = 0.85

    def __init__(self, components: Partition) -> None:
        size = len(components.labels)
        self._components = components
        self._undetectable = 0.03 / np.sqrt(size)  # a direction starts with about 1/√size of the length
        self._left = 1.0
        self._steps = 0
        self.decay = 0.0
        self.vector: Floats | None = components.centred(np.random.default_rng(0).standard_normal(size))

    @property
    def lingers(self) -> bool:
        return self.vector is not None and self._steps >= 3 and self.decay > 0.72

    @property
    def gap(self) -> float:
        return min(1.0, (1 - self.decay) / self._LAZINESS)

    def advance(self, pull: Floats | None, mass: Floats) -> None:
        if self.vector is None or pull is None:
            return
        walked = self._components.centred(self.vector - self._LAZINESS * pull / mass)
        self.decay = float(np.linalg.norm(walked) / (np.linalg.norm(self.vector) + 1e-300))
        self._left *= self.decay
        self._steps += 1
        self.vector = None if self._left < self._undetectable else walked / self.decay


def _imbalance(flows: Flows) -> tuple[Floats, Floats]:
    """log(gain / loss), and the mass that turns it into gain - loss: their logarithmic mean."""
    gain, loss = flows.gain + 1e-300, flows.loss + 1e-300
    surplus = gain - loss
    with np.errstate(over="ignore", divide="ignore"):
        imbalance = np.log1p(surplus / loss)  # near balance, a difference of logarithms would lose digits
    far = np.flatnonzero(np.abs(imbalance) > 5)
    imbalance[far] = np.log(gain[far]) - np.log(loss[far])
    return imbalance, np.divide(surplus, imbalance, out=loss, where=imbalance != 0)


class _Stepper:
    """Turns imbalances into a step: item by item at first, with a coarse correction once that is needed."""

    def __init__(self, model: Model, components: Partition) -> None:
        self._model, self._components = model, components
        self._clustered_at: Floats | None = None
        self.coarse: Coarse | None = None
        self.changed = False
        """Whether the last step followed another rule than the one before it."""

    def step(self, scores: Floats, imbalance: Floats, mass: Floats, slow: bool) -> Floats:
        self.changed = False
        if not slow:
            return imbalance.clip(-_LONGEST_STEP, _LONGEST_STEP)
        if self.coarse is None or np.abs(scores - self.coarse.scores).max() > _STALE_JACOBIAN:
            self.coarse = Coarse(self._model, scores, mass, self._clusters(scores, mass), self._components)
            self.changed = True
        step = self.coarse.step(imbalance, mass)
        length = _longest(step)
        if length <= _LONGEST_STEP:
            return step
        self.changed = True
        if not self._model.prior and length < np.inf:  # only gaps matter, so a ladder may stretch far at once
            share = min(
                _WIDEST_STRAIN / max(self.coarse.strain(step), _WIDEST_STRAIN), _WIDEST_START / length
            )
            if share * length > _LONGEST_STEP:
                return share * step
        return self.coarse.step(imbalance, mass, _LONGEST_STEP).clip(-_LONGEST_STEP, _LONGEST_STEP)

    def blur(self, mass: Floats) -> float:
        """How far rounding in the flows can move a score. Across very weak links, that is far."""
        if self.coarse is None:
            return 0.0
        noise = _ROUNDING * np.random.default_rng(0).standard_normal(len(mass))
        return float(np.abs(self._components.centred(self.coarse.step(noise, mass))).max())

    def _clusters(self, scores: Floats, mass: Floats) -> Partition:
        drift = np.inf if self._clustered_at is None else np.abs(scores - self._clustered_at).max()
        if self.coarse and drift < _STALE_CLUSTERS:
            return self.coarse.clusters
        self._clustered_at = scores
        return find_clusters(self._model.blocks, np.exp(scores), mass, self._components)


def solve(
    model: Model,
    components: Partition,
    *,
    tolerance: float,
    max_passes: int,
    start: Floats | None = None,
    on_pass: Callable[[int, float], None] = lambda passes, error: None,
) -> Solution:
    def settled(scores: Floats) -> Floats:
        scores = scores.clip(-SCORE_LIMIT, SCORE_LIMIT)
        return model.levelled(scores, components) if model.prior else components.centred(scores)

    usable = start is not None and np.abs(start).max() <= _WIDEST_START
    scores = settled(start if start is not None and usable else np.zeros(model.size))
    probe, stepper, mixer = _Probe(components), _Stepper(model, components), Anderson(model.size)
    concave = isinstance(model, MaximumLikelihood)  # so an overshoot can be seen, and taken back
    error, shortest, slow = np.inf, np.inf, False
    origin, uphill, run, mass = scores, 0.0, 0, np.ones(model.size)

    while model.blocks.passes < max_passes:
        flows = model.flows(scores, probe.vector)
        imbalance, mass = _imbalance(flows)
        probe.advance(flows.pull, mass)
        if probe.lingers or (model.blocks.passes > _PLAIN_PASSES and error > 100 * tolerance):
            probe.vector, slow = None, True

        if uphill > 0 and (downhill := float((flows.loss - flows.gain) @ (scores - origin))) > uphill:
            # The last move went more than twice as far as the likelihood's peak along it.
            share = max(0.2, uphill / (uphill + downhill))
            scores, uphill, shortest, run = origin + share * (scores - origin), share * uphill, 0.0, -1
            continue

        step = settled(scores + stepper.step(scores, imbalance, mass, slow)) - scores
        length = _longest(step)
        if stepper.changed or length > 4 * shortest:
            mixer.forget()
            shortest = length
        shortest = min(shortest, length)
        move = mixer.mix(scores, step) - scores
        if stepper.coarse and not mixer.remembered and len(stepper.coarse.clusters) < model.size:
            move *= 0.6  # items and clusters both correct some of the same error
        move /= max(1, _longest(move) / max(length, _LONGEST_STEP))
        # Far from the peak the mixer has no use, and steep ladders have hundreds to go: gather momentum.
        far = concave and slow and not mixer.remembered and length > _STALE_JACOBIAN
        run = run + 1 if far and step @ (scores - origin) > 0 else 0
        if run > 1:
            move += min(_MOMENTUM, (run - 1) / (run + 3)) * (scores - origin)
        stride = _longest(move)
        reach = max(mixer.amplification, 1.0 if slow else 1 / max(probe.gap, 0.1))
        # A score that is held at the limit takes no step, but stays out of balance.
        error = max(_SAFETY * reach * length, stride, _longest(imbalance))
        origin, scores = scores, settled(scores + move)
        climbing = concave and stride > _STALE_JACOBIAN
        uphill = float((flows.gain - flows.loss) @ (scores - origin)) if climbing else 0.0
        on_pass(model.blocks.passes, error)

        measured = probe.vector is None and (mixer.remembered > 0 or length < 1e-13)
        if measured and error <= tolerance and model.blocks.passes <= max_passes:
            if stepper.blur(mass) > tolerance:
                break
            found = Solution(scores, error, probe.gap, coarse=stepper.coarse)
            return _described(model, components, found, mass)
    raise ConvergenceError(_advice(scores, error, stepper.blur(mass), tolerance, max_passes))


def _described(model: Model, components: Partition, found: Solution, mass: Floats) -> Solution:
    """Add how well the graph mixes, and how much of it the prior has flattened."""
    gap = found.spectral_gap
    if isinstance(
        model, RankCentrality
    ):  # games, not flows: a one-sided log has little flow however long it is
        mass = model.losses + model.prior
    flattened = components.sums(model.prior_stiffness(found.scores)) > components.sums(mass) / 2
    if found.coarse:
        gaps, prior_over_data = found.coarse.slowest_directions()
        gap = min(1.0, float(gaps[components.sizes.argmax()]))
        flattened |= (prior_over_data > 1) & (gaps < 0.2)
    share = components.sizes[flattened & (components.sizes > 2)].sum() / model.size
    return Solution(found.scores, found.error, gap, float(share), found.coarse)


def _advice(scores: Floats, error: float, blur: float, tolerance: float, max_passes: int) -> str:
    failure = f"The fit did not converge within --max-passes {max_passes}"
    if np.abs(scores).max() > SCORE_LIMIT - _LONGEST_STEP:
        return f"{failure}: some scores lie beyond ±{SCORE_LIMIT:.0f}. Raise --prior to hold them in."
    if blur > tolerance:
        return (
            f"The fit cannot reach --tolerance {tolerance:g}: some items are so weakly linked to the rest "
            f"that rounding moves their scores by about {blur:.0e}.\n"
            "Nothing was published. Raise --prior or --tolerance."
        )
    state = "its error is not yet known"
    if tolerance < error < np.inf:
        state = f"its estimated error is {error:.1e}, above --tolerance {tolerance:g}"
    return f"{failure}: {state}.\nNothing was published. Raise --max-passes, --tolerance or --prior."
