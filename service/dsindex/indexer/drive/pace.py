"""How many files to work on at once in the background: as few as get all that the drive has to give.

A share may serve dozens of calls at once, or have a single disk behind it. More calls than it serves only lengthen its
queue, and a query's calls must then wait in that queue too.
"""

_SHORT_WAIT_S = 0.04
_WORTH_DOUBLING = 1.15
_LEAST_SAMPLE = 16


class Pace:
    def __init__(self, most: int) -> None:
        self.limit, self._most = 4, most
        self._took_s: list[float] = []
        self._rates: dict[int, float] = {}

    def note(self, took_s: float) -> None:
        """The time for one file, while `limit` were under way. The limit doubles while that is harmless or pays."""
        self._took_s.append(took_s)
        if len(self._took_s) < max(_LEAST_SAMPLE, 2 * self.limit):
            return
        mean_s, self._took_s = sum(self._took_s) / len(self._took_s), []
        rate = self._rates[self.limit] = min(self.limit, self._most) / max(mean_s, 1e-6)
        if mean_s > _SHORT_WAIT_S and rate < _WORTH_DOUBLING * self._rates.get(self.limit // 2, self._guess(rate)):
            self.limit //= 2
        elif self.limit < self._most:
            self.limit *= 2

    def _guess(self, rate: float) -> float:
        """At the rate of half the limit, which has not been tried: worth trying, down to two."""
        return rate if self.limit > 2 else 0.0
