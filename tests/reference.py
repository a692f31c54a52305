"""Plain, dense, slow statements of the estimators. They share no code with the product.

An observation is a list of tiers, best first, and a tier is a list of item ids: A>B=C>{D,E} is
[["A"], ["B", "C"], ["D", "E"]]. The last tier is unranked, unless the observation is a drawn pair.
Scores are dicts from item to centred log worth.
"""

from collections import defaultdict

import numpy as np


def _usable(observations, weights):
    """Observations and their weights, without those that rank nothing. A draw is half a win each."""
    weights = [1.0] * len(observations) if weights is None else weights
    for tiers, weight in zip(observations, weights, strict=True):
        if len(tiers) > 1:
            yield tiers, weight
        elif len(tiers) == 1 and len(tiers[0]) == 2:
            first, second = tiers[0]
            yield [[first], [second]], weight / 2
            yield [[second], [first]], weight / 2


def _numbered(items):
    return {item: number for number, item in enumerate(dict.fromkeys(items))}


def _centred(items, log_worths):
    return dict(zip(items, (log_worths - log_worths.mean()).tolist(), strict=True))


def _matrix(counts, items=()):
    index = _numbered([*items, *(item for pair in counts for item in pair)])
    wins = np.zeros((len(index), len(index)))
    for (winner, loser), count in counts.items():
        wins[index[winner], index[loser]] += count
    return index, wins


def pair_counts(observations, breaking, weights=None):
    """{(winner, loser): count} under "full" or "luce" breaking."""
    counts = defaultdict(float)
    for tiers, weight in _usable(observations, weights):
        size = sum(map(len, tiers))
        for place, tier in enumerate(tiers[:-1]):
            behind = [item for later in tiers[place + 1 :] for item in later]
            shares = {"full": 2 / (size - 1), "luce": 2 / (len(tier) + len(behind))}
            worth = weight * (1 if size == 2 else shares[breaking])
            for winner in tier:
                for loser in behind:
                    counts[winner, loser] += worth
                for equal in tier:
                    if equal != winner:
                        counts[winner, equal] += worth / 2
    return dict(counts)


def paper_chain(counts):
    """The stationary distribution of the walk that moves from j to i with chance A[i, j] / (2 d_max)."""
    index, wins = _matrix(counts)
    d_max = (wins + wins.T).sum(axis=0).max()
    transitions = wins / (2 * d_max)
    transitions += np.diag(1 - transitions.sum(axis=0))
    values, vectors = np.linalg.eig(transitions)
    stationary = vectors[:, np.argmax(values.real)].real
    return _centred(index, np.log(stationary / stationary.sum()))


def rank_centrality(counts, prior, items=()):
    """Solves w_i (Σ_j A[j, i] + P) = Σ_j A[i, j] w_j + P. `items` may add some that are in no pair."""
    index, wins = _matrix(counts, items)
    equations = np.diag(wins.sum(axis=0) + prior) - wins
    constants = np.full(len(index), float(prior))
    if prior == 0:  # one equation is redundant, and the scale is free
        equations[0], constants[0] = 1, 1
    return _centred(index, np.log(np.linalg.solve(equations, constants)))


def counting(observations, prior, weights=None):
    index, wins = _matrix(pair_counts(observations, "full", weights))
    return _centred(index, np.log((wins.sum(axis=1) + prior) / (wins.sum(axis=0) + prior)))


def _stages(usable, index):
    """Each item's wins; and for each draw of a place, its weight and how far each item is in the race.

    By Efron's rule, d tied items take d draws, in which they are present by 1, (d-1)/d, ..., 1/d.
    """
    wins, weights, presences = np.zeros(len(index)), [], []
    for tiers, weight in usable:
        for place, tier in enumerate(tiers[:-1]):
            for draw, item in enumerate(tier):
                presence = np.zeros(len(index))
                presence[[index[other] for later in tiers[place + 1 :] for other in later]] = 1
                presence[[index[other] for other in tier]] = 1 - draw / len(tier)
                wins[index[item]] += weight
                weights.append(weight)
                presences.append(presence)
    return wins, np.array(weights, float), np.array(presences)


def mle(observations, prior, weights=None):
    """Maximises the Plackett-Luce likelihood by Newton's method, with steps of bounded length."""
    usable = list(_usable(observations, weights))
    index = _numbered(item for tiers, _ in usable for tier in tiers for item in tier)
    wins, stage_weights, presences = _stages(usable, index)

    def slopes(scores):
        chances = presences * np.exp(scores)
        chances /= chances.sum(axis=1, keepdims=True)
        beats_phantom = 1 / (1 + np.exp(-scores))
        expected = stage_weights @ chances
        return wins - expected + prior * (1 - 2 * beats_phantom), chances, expected, beats_phantom

    scores = np.zeros(len(index))
    for _ in range(500):
        gradient, chances, expected, beats_phantom = slopes(scores)
        information = np.diag(expected + 2 * prior * beats_phantom * (1 - beats_phantom))
        information -= (chances.T * stage_weights) @ chances
        if prior == 0:  # the level is free: hold the mean
            information += expected.mean() / len(index)
        step = np.linalg.solve(information, gradient)
        if np.abs(step - step.mean()).max() < 1e-10 and np.abs(step).max() < 1e-6:
            return _centred(index, scores + step)
        step /= max(1, np.abs(step).max())
        while np.abs(step).max() > 0.1 and slopes(scores + step)[0] @ step < 0:  # past the peak
            step /= 2
        scores = scores + step
    raise ArithmeticError("The reference MLE did not converge")
