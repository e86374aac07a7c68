"""The mixed model for repeated measures: an unstructured covariance, fitted by REML."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trialtest.errors import DataError
from trialtest.statistics.base import Sample
from trialtest.statistics.regression import MAX_MODEL_CELLS, check_terms, orthonormal, unexplained
from trialtest.trial import Flags, Floats

MAX_MODEL_VISITS = 30


@dataclass(frozen=True)
class _State:
    """All that follows from one covariance."""

    covariance: Floats
    precisions: Floats
    """[pattern, visit, visit], 0 at the visits that the pattern lacks."""
    coefficients: Floats
    """[visit, term]"""
    uncertainty: Floats
    """The coefficients' covariance, [visit, term, visit, term]."""
    log_likelihood: float
    gradient: Floats


class MixedModel:
    """Each visit has its own intercept, slopes and effect of the arm; strata act alike on all.

    Without `treated` the model has no arm. Visits at which nothing varies are left out.
    """

    def __init__(self, sample: Sample, treated: Flags | None = None) -> None:
        assert sample.outcome.by_visit is not None
        values = sample.outcome.by_visit[sample.rows]
        own = sample.terms.of_covariates.design
        shared = sample.terms.of_strata.basis
        self.visits: Flags = np.array([_varies(column, own) for column in values.T])
        self.usable = bool(self.visits[sample.target_visit])
        self.converged = False
        if not self.usable:
            return
        self.target = int(self.visits[: sample.target_visit].sum())
        if treated is not None:
            own = np.c_[(treated - treated.mean()) / np.sqrt(len(own)), own]
        values = values[:, self.visits] - np.nanmean(values[:, self.visits], axis=0)
        self._scale = float(np.nanstd(values))
        self._design, self._values = np.c_[own, shared], np.nan_to_num(values / self._scale)
        self._summarize(~np.isnan(values), own.shape[1])
        self._fit()

    def _summarize(self, seen: Flags, own: int) -> None:
        """Cross products for each pattern of visits, so that no iteration reads a patient."""
        visits, width = seen.shape[1], self._design.shape[1]
        _, first, self._pattern, self._sizes = np.unique(
            seen @ 2 ** np.arange(visits)[::-1], True, True, True
        )
        self._seen = seen[first]
        check_terms(len(seen), visits * own + width - own)
        cells = max(len(self._seen) * (visits + width) ** 2, (visits * width) ** 2)
        if cells > MAX_MODEL_CELLS:
            raise DataError("The mixed model is too large. Use fewer visits, strata or covariates.")
        table = np.c_[self._design, self._values][np.argsort(self._pattern, kind="stable")]
        products = np.array([part.T @ part for part in np.split(table, self._sizes.cumsum()[:-1])])
        self._xx, self._xy = products[:, :width, :width], products[:, :width, width:]
        self._yy = products[:, width:, width:]
        # From the free parameters to [visit, term], less those that the data cannot estimate.
        unit = np.eye(width)
        free = np.c_[np.kron(np.eye(visits), unit[:, :own]), np.tile(unit[:, own:], (visits, 1))]
        coverage = self._information(self._seen[:, :, None] * np.eye(visits))
        sizes, vectors = np.linalg.eigh(free.T @ coverage @ free)
        self._free = free @ vectors[:, sizes > 1e-11]
        arm = np.eye(len(coverage))[self.target * width]
        self.estimable = bool(np.sum((arm @ free @ vectors[:, sizes <= 1e-11]) ** 2) < 1e-12)
        """Whether the data fix the first term, the arm if there is one, at the target visit."""

    def _information(self, precisions: Floats) -> Floats:
        blocks = np.tensordot(precisions, self._xx, (0, 0)).transpose(0, 2, 1, 3)
        return blocks.reshape(blocks.shape[0] * blocks.shape[1], -1)

    def _at(self, covariance: Floats) -> _State:
        visits, width, free = len(covariance), self._design.shape[1], self._free
        both = self._seen[:, :, None] & self._seen[:, None, :]
        padded = np.where(both, covariance, np.eye(visits))
        precisions = np.linalg.inv(padded) * both
        information = free.T @ self._information(precisions) @ free
        uncertainty = free @ np.linalg.solve(information, free.T)
        weighted = (self._xy @ precisions).sum(axis=0).T.ravel()
        coefficients = (uncertainty @ weighted).reshape(visits, width)
        uncertainty = uncertainty.reshape(visits, width, visits, width)
        cross = coefficients @ self._xy
        squares = self._yy - cross - cross.swapaxes(1, 2) + coefficients @ self._xx @ coefficients.T
        expected = squares + np.tensordot(self._xx, uncertainty, ((1, 2), (1, 3)))
        deviance = self._sizes @ np.linalg.slogdet(padded)[1] + np.linalg.slogdet(information)[1]
        gradient = precisions @ expected @ precisions - self._sizes[:, None, None] * precisions
        return _State(
            covariance,
            precisions,
            coefficients,
            uncertainty,
            -float(deviance + np.sum(precisions * squares)) / 2,
            gradient.sum(axis=0) / 2,
        )

    def _fit(self) -> None:
        """Fisher scoring. Where it finds no maximum, the visits are taken as independent."""
        visits = self._seen.shape[1]
        state = self._state = self._at(
            np.diag(np.sum(self._values**2, axis=0) / (self._sizes @ self._seen))
        )
        scales = np.sqrt(np.outer(*[np.diag(state.covariance)] * 2))
        for _ in range(300):
            each = state.precisions * scales
            information = np.tensordot(each * self._sizes[:, None, None], each, (0, 0)) / 2
            information = information.transpose(0, 2, 1, 3).reshape(visits**2, -1)
            gradient = (state.gradient * scales).ravel()
            step = np.linalg.lstsq(information, gradient, rcond=1e-13)[0].reshape(visits, visits)
            if np.abs(step).max() < 1e-11:
                self._state, self.converged = state, True
                return
            step = (step + step.T) / 2 * scales
            for _ in range(12):
                if np.linalg.eigvalsh((state.covariance + step) / scales)[0] > 1e-6:
                    there = self._at(state.covariance + step)
                    if there.log_likelihood >= state.log_likelihood - 1e-10 * len(self._values):
                        break
                step /= 2
            else:
                return
            state = there

    def scores(self) -> Floats:
        """What each patient adds to the mean at the target visit, given all their visits."""
        state = self._state
        mean_precision = np.tensordot(self._sizes / len(self._values), state.precisions, 1)
        weights = state.precisions @ np.linalg.inv(mean_precision)[self.target]
        residuals = self._values - self._design @ state.coefficients.T
        return np.asarray(np.sum(weights[self._pattern] * residuals, axis=1) * self._scale)

    @cached_property
    def arm_effects(self) -> tuple[Floats, Floats]:
        """By kept visit, the arm's effect and the covariance of those estimates."""
        unit = self._scale / np.sqrt(len(self._values))
        return self._state.coefficients[:, 0] * unit, self._state.uncertainty[:, 0, :, 0] * unit**2

    def effects_given(self, effect: float) -> Floats:
        """The arm's likeliest effect at every visit, if it is `effect` at the target."""
        effects = np.zeros(len(self.visits))
        estimates, covariance = self.arm_effects
        slopes = covariance[self.target] / covariance[self.target, self.target]
        effects[self.visits] = estimates + slopes * (effect - estimates[self.target])
        return effects

    def degrees_of_freedom(self) -> float:
        """Satterthwaite's, for the arm at the target visit, by central differences."""
        covariance, target = self._state.covariance, self.target
        upper = np.triu_indices(len(covariance))
        sd, size = np.sqrt(np.diag(covariance)), 1e-4
        least = np.linalg.eigvalsh(covariance / np.outer(sd, sd))[0]
        moves = np.zeros((len(upper[0]), *covariance.shape))
        moves[np.arange(len(moves)), *upper] = size * least * np.outer(sd, sd)[upper]
        moves += moves.swapaxes(1, 2)
        slopes, curvature = [], []
        for move in moves:
            ahead, behind = self._at(covariance + move), self._at(covariance - move)
            slopes.append((ahead.uncertainty - behind.uncertainty)[target, 0, target, 0] / 2)
            curvature.append(np.sum(moves * (behind.gradient - ahead.gradient), axis=(1, 2)) / 2)
        spread = np.dot(slopes, np.linalg.lstsq(np.array(curvature), slopes, rcond=1e-12)[0])
        return float(2 * self._state.uncertainty[target, 0, target, 0] ** 2 / spread)


def _varies(values: Floats, design: Floats) -> bool:
    """Whether a visit's outcomes are more than a function of the covariates."""
    seen = ~np.isnan(values)
    if not seen.any():
        return False
    centred = values[seen] - values[seen][0]
    left = unexplained(centred, orthonormal(design[seen]))
    return bool(np.sum(left**2) > 1e-16 * np.sum(centred**2))
