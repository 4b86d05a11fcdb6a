"""Responses that are counts: Poisson, negative binomial and binomial."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special, stats
from scipy.optimize import brentq

from stcv.frame import Floats, counted, examples

MAX_LINK = 30
THETAS = 1e-3, 1e6


@dataclass(frozen=True)
class Counts:
    """A law of counts whose variance is ``mean + excess * mean**2``.

    `excess` is 0 for the Poisson, ``1 / theta`` for the negative binomial and
    ``-1 / trials`` for the binomial. The link is the log, or the logit with `trials`.
    """

    excess: Any = 0.0
    trials: Floats | None = None
    fits_excess: bool = False

    @classmethod
    def binomial(cls, trials: Floats) -> Self:
        """Return the law of successes in so many trials."""
        _refuse(
            trials, (trials < 1) | (trials % 1 > 0), "trials=", "a whole number above 0"
        )
        return cls(-1 / trials, trials)

    def check(self, y: Floats) -> None:
        """Raise unless `y` can come from this law."""
        _refuse(y, (y < 0) | (y % 1 > 0), "y", "a count (0, 1, 2, ...)")
        if self.trials is not None:
            _refuse(y, y > self.trials, "y", "at most trials=, which is 1 unless named")

    def start(self, y: Floats) -> Floats:
        """Return a linear predictor close to the data."""
        if self.trials is None:
            return np.log((y + y.mean()) / 2)
        return special.logit((y + 0.5) / (self.trials + 1))

    def mean(self, link: Floats) -> Floats:
        """Return the mean at a linear predictor."""
        link = link.clip(-MAX_LINK, MAX_LINK)
        return np.exp(link) if self.trials is None else self.trials * special.expit(link)

    def slope(self, mean: Floats) -> Floats:
        """Return the derivative of the mean by the linear predictor."""
        return mean if self.trials is None else self.variance(mean)

    def working(self, y: Floats, link: Floats) -> tuple[Floats, Floats]:
        """Return `y` on the scale of the linear predictor near `link`, and its weights."""
        mean = self.mean(link)
        slope = self.slope(mean)
        return link + (y - mean) / slope, slope**2 / self.variance(mean)

    def variance(self, mean: Floats) -> Floats:
        """Return the variance at a mean."""
        return mean * (1 + self.excess * mean)

    def law(self, mean: Floats) -> Any:
        """Return SciPy's distribution."""
        if self.trials is not None:
            return stats.binom(self.trials, mean / self.trials)
        if np.all(self.excess):
            return stats.nbinom(1 / self.excess, 1 / (1 + self.excess * mean))
        return stats.poisson(mean)

    def refitted(self, y: Floats, mean: Floats) -> Self:
        """Return the law with the likeliest `excess`, if that is to be fitted."""
        if not self.fits_excess:
            return self

        def score(log_theta: float) -> float:
            theta = np.exp(log_theta)
            gain = special.digamma(y + theta) - special.digamma(theta)
            return np.sum(gain - np.log1p(mean / theta) + (mean - y) / (mean + theta))

        low, high = np.log(THETAS)
        best = high if score(high) >= 0 else low if score(low) <= 0 else None
        return replace(self, excess=np.exp(-(best or brentq(score, low, high))))

    def widened(self, link_variance: Floats) -> Self:
        """Return a law that also carries the uncertainty of the log mean."""
        if self.trials is not None:
            return self
        doubt = np.expm1(link_variance.clip(1 / THETAS[1], 10))
        return replace(self, excess=self.excess + (1 + self.excess) * doubt)

    def crps(self, y: Floats, mean: Floats) -> Floats:
        """Return ``E|X - y| - E|X - X'| / 2``, for a law whose `excess` is not 0."""
        # k * P(X = k) / mean is a law of the same kind, moved up by 1.
        if self.trials is None:
            shifted = stats.nbinom(1 / self.excess + 1, 1 / (1 + self.excess * mean))
        else:
            shifted = stats.binom(self.trials - 1, mean / self.trials)
        error = y * (2 * self.law(mean).cdf(y) - 1) + mean * (1 - 2 * shifted.cdf(y - 1))
        # The spread is an integral of the characteristic function at 2 * arctan(exp(u)).
        step, spread = 0.4, np.zeros(len(y))
        width = 4 * self.excess * self.variance(mean)
        for u in np.arange(-35, 20, step):
            log_size = -np.log1p(width * special.expit(2 * u) * (1 - 1e-15)) / self.excess
            spread -= np.expm1(log_size) * np.exp(-u)
        return error - spread * step / (2 * np.pi)


def _refuse(values: Floats, wrong: Any, name: str, wanted: str) -> None:
    if wrong.any():
        raise ValueError(
            f"{name} must be {wanted}, but is not in {counted(wrong.sum(), 'row')} "
            f"({examples(np.unique(values[wrong]))}). Correct it, or use another family."
        )
