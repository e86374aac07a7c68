"""Regressions on strata and covariates, fitted once and without the arms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from trialtest.errors import DataError
from trialtest.trial import Codes, Floats

MAX_TERMS = 500
MAX_MODEL_CELLS = 50_000_000
# Too small to show in a result, it leaves one maximum where a term predicts the outcome perfectly.
_RIDGE = 1e-10

Link = Literal["logit", "log"]
Derivatives = tuple[float, Floats, Floats]
"""A log likelihood, its gradient, and its information."""


def check_terms(patients: int, terms: int) -> None:
    if terms > MAX_TERMS or patients * terms > MAX_MODEL_CELLS:
        raise DataError(
            f"The model has {terms:,} terms for {patients:,} patients. The limits are "
            f"{MAX_TERMS} terms and {MAX_MODEL_CELLS:,} terms × patients. Each stratum, and each "
            "level of a covariate that is a factor, is a term: use fewer."
        )


def indicators(codes: Codes) -> Floats:
    """[patient, level] for the levels that occur, less the first."""
    levels = np.unique(codes)[1:]
    check_terms(len(codes), len(levels))
    return np.asarray(codes[:, None] == levels, float)


def orthonormal(columns: Floats) -> Floats:
    """A basis of their span. Columns that repeat others add nothing."""
    if not columns.size:
        return columns[:, :0]
    lengths = np.sqrt(np.sum(columns**2, axis=0))
    vectors, sizes, _ = np.linalg.svd(columns / np.where(lengths > 0, lengths, 1), False)
    return np.asarray(vectors[:, sizes > 1e-9])


@dataclass(frozen=True)
class Terms:
    """The strata and covariates of the patients in `rows`."""

    rows: Codes
    strata: Codes | None
    covariates: Floats | None

    @cached_property
    def design(self) -> Floats:
        """An orthonormal basis of them, after a first column for the intercept."""
        size = len(self.rows)
        if not size:
            return np.empty((0, 1))
        columns = np.empty((size, 0))
        if self.strata is not None:
            columns = indicators(self.strata[self.rows])
        if self.covariates is not None:
            columns = np.c_[columns, self.covariates[self.rows]]
        check_terms(*columns.shape)
        # Less the first row, a constant column is exactly 0, and not its mean's rounding error.
        columns = columns - columns[0]
        return np.column_stack(
            [np.full(size, size**-0.5), orthonormal(columns - columns.mean(axis=0))]
        )

    @property
    def basis(self) -> Floats:
        """The same without the intercept."""
        return self.design[:, 1:]

    @cached_property
    def of_strata(self) -> Terms:
        return Terms(self.rows, self.strata, None)

    @cached_property
    def of_covariates(self) -> Terms:
        return Terms(self.rows, None, self.covariates)


def unexplained(values: Floats, basis: Floats) -> Floats:
    return values - basis @ (basis.T @ values)


def maximize(derivatives: Callable[[Floats], Derivatives], start: Floats) -> Floats:
    """Newton's method with halving, for a concave log likelihood."""

    def penalized(point: Floats) -> Derivatives:
        with np.errstate(all="ignore"):
            height, gradient, information = derivatives(point)
        return (
            height - _RIDGE * float(point @ point) / 2,
            gradient - _RIDGE * point,
            information + _RIDGE * np.eye(len(point)),
        )

    point, (height, gradient, information) = start, penalized(start)
    for _ in range(200):
        step = np.linalg.lstsq(information, gradient, rcond=1e-15)[0]
        if gradient @ step < 1e-19 * max(1, abs(height)):
            return np.asarray(point + step)
        for _ in range(60):
            if (there := penalized(point + step))[0] >= height - 1e-12 * max(1, abs(height)):
                break
            step /= 2
        else:
            break
        point, (height, gradient, information) = point + step, there
    return point


@dataclass(frozen=True)
class Generalized:
    """A fitted logistic or Poisson regression."""

    coefficients: Floats
    means: Floats
    variances: Floats


def inverse_link(linear: Floats, link: Link) -> tuple[Floats, Floats, Floats]:
    """The cumulant function, the mean and the variance."""
    if link == "log":
        mean = np.exp(linear)
        return mean, mean, mean
    small = np.exp(-np.abs(linear))
    larger = 1 / (1 + small)
    cumulant = np.maximum(linear, 0) + np.log1p(small)
    return cumulant, np.where(linear > 0, larger, small * larger), small * larger**2


def generalized(values: Floats, design: Floats, link: Link, offset: Floats) -> Generalized:
    """For the log link, the columns of `design` are orthonormal."""

    def derivatives(coefficients: Floats) -> Derivatives:
        linear = design @ coefficients + offset
        cumulant, mean, variance = inverse_link(linear, link)
        height = float(np.sum(values * linear - cumulant))
        return height, design.T @ (values - mean), (design.T * variance) @ design

    level = np.log((values.sum() + 0.5) / (np.exp(offset).sum() + 1e-300)) if link == "log" else 0.0
    coefficients = maximize(derivatives, level * design.sum(axis=0))
    return Generalized(coefficients, *inverse_link(design @ coefficients + offset, link)[1:])
