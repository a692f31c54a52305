"""A plain, dense statement of the model with teams, factors, effects and voters.

It shares no product code.
"""

from dataclasses import dataclass

import numpy as np


@dataclass
class Entry:
    members: list
    place: float
    levels: tuple = ()
    effects: tuple = ()


@dataclass
class Contest:
    entries: list
    """Best first."""
    count: float = 1.0
    weight: float = 1.0
    voter: int = 0


def drawn(
    seed,
    *,
    items=10,
    count=400,
    sizes=(2, 5),
    teams=(1,),
    levels=(),
    effects=(),
    ties=False,
    groups=1,
    voters=30,
):
    """`effects` gives each one's unit. Group g holds the items from g · items on."""
    random = np.random.default_rng(seed)
    scores, of_levels = (
        random.normal(0, 0.6, items * groups),
        [random.normal(0, 0.5, each) for each in levels],
    )
    contests = []
    for _ in range(count):
        team_sizes = random.choice(teams, random.integers(*sizes))
        players = random.choice(items, team_sizes.sum(), replace=False) + items * random.integers(groups)
        entries, performances = [], []
        for team in np.split(players, np.cumsum(team_sizes)[:-1]):
            own, values = [int(random.integers(each)) for each in levels], random.normal(size=len(effects))
            values += 0.3 * scores[team[0]]
            entries.append(Entry(team.tolist(), 0, tuple(own), tuple(values * np.array(effects))))
            strength = scores[team].sum() + 0.4 * values.sum() + sum(map(np.take, of_levels, own))
            performances.append(strength + random.gumbel())
        entries = [entries[at] for at in np.argsort(performances)[::-1]]
        steps = [not ties or random.random() < 0.7 for _ in entries[1:]]
        steps[0] |= len(entries) > 2 and not any(steps)
        for entry, place in zip(entries, np.cumsum([1, *steps]), strict=True):
            entry.place = int(place)
        amounts = (random.choice([1, 1, 3]), random.choice([1, 0.5, 2])) if ties else (1, 1)
        contests.append(Contest(entries, *map(float, amounts), voter=int(random.integers(voters))))
    return contests


class Dense:
    """Parameters are the items, each factor's levels, the effects, and team size if that varies."""

    def __init__(self, contests, prior, most_per_voter=np.inf):
        entries = [entry for contest in contests for entry in contest.entries]
        self.items = 1 + max(max(entry.members) for entry in entries)
        self.factors = [1 + max(levels) for levels in zip(*(entry.levels for entry in entries), strict=True)]
        self.starts = np.cumsum([self.items, *self.factors])
        self.uneven = any(len({len(entry.members) for entry in each.entries}) > 1 for each in contests)
        self.size = self.starts[-1] + len(entries[0].effects) + self.uneven
        self.games = np.where(np.arange(self.size) < self.starts[-1], float(prior), 0)
        votes = np.bincount([each.voter for each in contests], [each.count for each in contests])
        self.stages = [
            (
                contest.voter,
                contest.count * share,
                contest.weight * min(1, most_per_voter / votes[contest.voter]),
                *rest,
            )
            for contest in contests
            for share, *rest in self._stages(contest.entries)
        ]
        self.point = np.zeros(self.size)
        for _ in range(60):
            gradients, hessian, _ = self.terms()
            step = self._inverse(hessian) @ (
                sum(gradients.values()) - self.games * np.tanh(self.point / 2 * (self.games > 0))
            )
            self.point += step / max(1, np.abs(step[: self.starts[-1]]).max())
            if np.abs(step * np.sqrt(np.diag(hessian))).max() < 1e-9:
                return
        raise ArithmeticError("The reference did not converge")

    def row(self, entry):
        row = np.zeros(self.size)
        np.add.at(row, [*entry.members, *(self.starts[:-1] + entry.levels).astype(int)], 1)
        row[self.starts[-1] :] = [*entry.effects, len(entry.members)][: self.size - self.starts[-1]]
        return row

    def _stages(self, entries):
        """A share of the contest, the winner's row, all rows, and how far each is in the race (Efron)."""
        rows, places = (
            np.array([self.row(entry) for entry in entries]),
            np.array([entry.place for entry in entries]),
        )
        if len(entries) == 2 and places[0] == places[1]:
            yield from ((0.5, row, rows, np.ones(2)) for row in rows)
        for at in np.flatnonzero(places < places[-1]):
            tier = places == places[at]
            yield 1.0, rows[at], rows, (places > places[at]) + tier * tier[at:].sum() / tier.sum()

    def terms(self):
        """Each voter's gradient; the negated Hessian, with the prior's; and the gradient's variance."""
        gradients, hessian, variance = {}, np.diag(self.of_prior), np.zeros((self.size, self.size))
        for voter, count, weight, winner, rows, presence in self.stages:
            chances = presence * np.exp(rows @ self.point)
            chances /= chances.sum()
            gaps = rows - chances @ rows
            gradients[voter] = gradients.get(voter, 0) + count * weight * (winner - chances @ rows)
            hessian += count * weight * (gaps.T * chances) @ gaps
            variance += count * weight**2 * (gaps.T * chances) @ gaps
        return gradients, hessian, variance

    @property
    def of_prior(self):
        return self.games / (1 + np.cosh(self.point * (self.games > 0)))

    @staticmethod
    def _inverse(hessian):
        units = 1 / np.sqrt(np.outer(np.diag(hessian), np.diag(hessian)))
        return units * np.linalg.pinv(units * hessian, 1e-11, hermitian=True)

    def centring(self, groups=1):
        """The matrix that gives the parameters as they are reported."""
        matrix, each = np.eye(self.size), self.items // groups
        for start, size in [
            *((start, each) for start in range(0, self.items, each)),
            *zip(self.starts, self.factors, strict=False),
        ]:
            matrix[start : start + size, start : start + size] -= 1 / size
        matrix[-1, : self.items] += self.uneven / self.items
        return matrix

    def centred(self, groups=1):
        return self.centring(groups) @ self.point

    def errors(self, groups=1, by_voter=False):
        gradients, hessian, variance = self.terms()
        if by_voter:
            stacked = np.array(list(gradients.values()))
            variance = stacked.T @ stacked * len(stacked) / (len(stacked) - 1)
        influences = self.centring(groups) @ self._inverse(hessian)
        return np.sqrt(np.diag(influences @ (variance + np.diag(self.of_prior)) @ influences.T))
