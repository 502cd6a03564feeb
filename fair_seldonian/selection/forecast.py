"""A quick normal approximation of the safety test. It steers the search and accepts nothing."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ..guarantee.cells import Cells, by_decision, indicator
from ..guarantee.expression import Expression, measures_in
from ..guarantee.intervals import evaluate
from ..guarantee.linear import linear_form
from ..guarantee.measures import Rate
from ..guarantee.safety import Claim
from ..guarantee.tally import Strata
from .predicted import Sizes, expected_upper
from .variant import Variant

SURELY = 3.5  # standard deviations of headroom
HOPELESS = 1e3  # stands for a piece that is undefined
_STEP = 1e-6


class PieceModel:
    """The claim's pieces as functions of a common list of rates, padded to one number of terms."""

    def __init__(self, claim: Claim, variant: Variant, strata: Strata) -> None:
        self.claim, self.variant, self.strata = claim, variant, strata
        forms = [linear_form(piece) for piece in claim.pieces]
        terms = [
            list(form.terms) if form else [(measure.rate, 0.0) for measure in measures_in(piece)]
            for piece, form in zip(claim.pieces, forms, strict=True)
        ]
        needed = [measure.rate for measure in measures_in(claim.expression)]
        self.rates = list(dict.fromkeys([*needed, *(rate for piece in terms for rate, _ in piece)]))
        self.position = {rate: at for at, rate in enumerate(self.rates)}
        self.term_counts = np.array([max(1, len(piece)) for piece in terms])
        self.term_rates = np.zeros((len(terms), self.term_counts.max()), dtype=int)
        self.weights = np.zeros(self.term_rates.shape)
        for at, piece in enumerate(terms):
            self.term_rates[at, : len(piece)] = [self.position[rate] for rate, _ in piece]
            self.weights[at, : len(piece)] = [weight for _, weight in piece]
        self.constants = np.array([form.constant if form else 0.0 for form in forms])
        self.divisors = {at: self.position[f.divisor] for at, f in enumerate(forms) if f and f.divisor}
        self.non_linear = [at for at, form in enumerate(forms) if form is None]
        uses_joint_test = variant.has_joint_test and claim.inequality.is_binomial
        self.is_joint = np.array([uses_joint_test and bool(form and form.is_two_binomials) for form in forms])
        members = {group: strata.members(group) for group in {rate.group for rate in self.rates}}

        def mask(rate: Rate, cells: Cells) -> np.ndarray:
            return np.outer(members[rate.group], indicator(cells))

        # By rate, stratum and cell: whether such a row counts among the events, and among the rows.
        events = np.array([mask(rate, rate.event) for rate in self.rates], dtype=float)
        rows = np.array([mask(rate, rate.rows) for rate in self.rates], dtype=float)
        self.event_masks, self.row_masks = (each.reshape(len(each), -1).T for each in (events, rows))
        # By cohort and rate: what deciding 1 for such a row adds to its events, and to its n.
        self.event_costs, self.row_costs = (np.diff(by_decision(each))[..., 0].T for each in (events, rows))

    def forecast(self, counts: np.ndarray, sizes: Sizes) -> "Forecast":
        flat = counts.reshape(len(counts), -1)
        events, n = flat @ self.event_masks, flat @ self.row_masks
        rates = (events + 1e-9) / (n + 2e-9)
        values = (rates[:, self.term_rates] * self.weights).sum(axis=2) + self.constants
        slopes = np.repeat(self.weights[None], len(counts), axis=0)
        for at in self.non_linear:
            values[:, at], piece_slopes = self._differentiate(self.claim.pieces[at], rates)
            slopes[:, at, : self.term_counts[at]] = piece_slopes
        units = np.ones_like(values)
        for at, divisor in self.divisors.items():
            units[:, at] = np.maximum(rates[:, divisor], 1e-9)
        return Forecast(self, sizes, rates, np.maximum(n, 1e-3), values, slopes, units)

    def _differentiate(self, piece: Expression, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        measures = measures_in(piece)
        inward = np.where(rates < 0.5, _STEP, -_STEP)
        columns = [self.position[measure.rate] for measure in measures]
        nudged = {
            measure: rates[:, [column]] + inward[:, [column]] * (np.arange(len(measures) + 1) == at + 1)
            for at, (measure, column) in enumerate(zip(measures, columns, strict=True))
        }
        values = np.clip(evaluate(piece, nudged.__getitem__), -HOPELESS, HOPELESS)
        if not measures:
            return values, np.zeros((len(rates), 1))
        return values[:, 0], np.clip(
            (values[:, 1:] - values[:, :1]) / inward[:, columns], -HOPELESS, HOPELESS
        )


@dataclass
class Forecast:
    """Arrays by model, and then by rate, by piece, or by piece and term."""

    pieces: PieceModel
    sizes: Sizes
    rates: np.ndarray
    n: np.ndarray
    values: np.ndarray
    slopes: np.ndarray
    units: np.ndarray  # a piece's value divided by this is in g's units

    def __post_init__(self) -> None:
        # Shrunk towards one half, so that a rate of 0 or 1 in few rows does not look certain.
        rows = self.n * min(1.0, self.sizes.safety) + 2
        shrunk = (self.rates * (rows - 2) + 1) / rows
        self.rate_spread = np.sqrt(shrunk * (1 - shrunk) / self.n)
        self.term_spread = self.slopes * self.rate_spread[:, self.pieces.term_rates]
        self.spread = np.maximum(np.sqrt((self.term_spread**2).sum(axis=2)), 1e-9)
        # How far a piece's value in the safety rows strays from its value in the candidate rows.
        self.noise = self.spread * np.sqrt(1 / self.sizes.candidate + 1 / self.sizes.safety)

    def margins(self, share: float) -> np.ndarray:
        """How far below 0 a piece must be seen in order to pass."""
        pieces, claim = self.pieces, self.pieces.claim
        # The allowance covers the exact test's nuisance share and whole counts.
        margins = 1.025 * max(0.0, -ndtri(share)) * self.spread / np.sqrt(self.sizes.safety)
        sides = pieces.variant.interval_sides
        for count in np.unique(pieces.term_counts[~pieces.is_joint]):
            chosen = ~pieces.is_joint & (pieces.term_counts == count)
            both = np.stack([self.rates, 1 - self.rates])
            reach = (
                expected_upper(claim.inequality, both, self.n * self.sizes.safety, share / count / sides)
                - both
            )
            slopes, terms = self.slopes[:, chosen], pieces.term_rates[chosen]
            reach = np.where(slopes > 0, reach[0][:, terms], reach[1][:, terms])
            margins[:, chosen] = sides * (np.abs(slopes) * reach).sum(axis=2)
        return margins

    def headroom(self, share: float) -> np.ndarray:
        """By how many standard deviations each piece is expected to pass."""
        return -(self.values + self.margins(share)) / self.noise

    @property
    def usual_share(self) -> float:
        return self.pieces.claim.delta / min(2, len(self.pieces.claim.pieces))
