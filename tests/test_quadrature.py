"""The special functions, and P(best) by quadrature, against SciPy."""

import math

import numpy as np
import pytest
from scipy import integrate, special

from trialtest.compiled import maths
from trialtest.compiled.jit import allocating
from trialtest.compiled.quadrature import best_by_quadrature


def test_special_functions():
    exp = allocating(lambda x: maths.exp(x))
    softplus = allocating(lambda x: maths.softplus(x))
    normal_cdf = allocating(lambda x: maths.normal_cdf(x))
    log = allocating(lambda x: maths.log(x))
    log_gamma = allocating(lambda x: maths.log_gamma(x))
    two_to = allocating(lambda x: maths.rough_two_to(x))
    for x in np.linspace(-30, 8, 300):
        assert normal_cdf(x) == pytest.approx(special.ndtr(x), rel=1e-11, abs=0)
        assert exp(19 * x) == pytest.approx(math.exp(19 * x), rel=1e-13, abs=0)
        assert softplus(x) == pytest.approx(np.logaddexp(0, x), rel=1e-13, abs=0)
        assert log(10 ** (9 * x)) == pytest.approx(math.log(10 ** (9 * x)), rel=1e-15)
        assert log_gamma(10**x) == pytest.approx(math.lgamma(10**x), rel=1e-14, abs=1e-12)
        assert two_to(6 * x) == pytest.approx(2 ** (6 * x), rel=3e-9, abs=0)


def posteriors(beta, arms, count):
    """From no outcome to a million, with arms of very different sizes that still overlap."""
    rng = np.random.default_rng(arms)
    least = rng.uniform(-1, 4, count)
    sizes = np.floor(10 ** (least + rng.random((arms, count)) * (6 - least) * rng.random(count)))
    gaps = rng.normal(size=sizes.shape) * rng.choice([0, 1, 3], count)
    if not beta:
        return gaps / np.sqrt(sizes + 1), 1 / (sizes + 1)
    rate = special.expit(3 * rng.normal(size=count))
    events = sizes * rate + gaps * np.sqrt(sizes * rate * (1 - rate) + 0.3)
    events, prior = events.clip(0, sizes).round(), rng.choice([0.1, 0.5, 1, 1, 5], (2, count))
    return prior[0] + events, prior[1] + sizes - events


def best(beta, first, second, closed=None):
    out = np.full(first.shape, np.nan)
    closed = np.empty((0, out.shape[1]), bool) if closed is None else closed
    best_by_quadrature(beta, first.copy(), second.copy(), closed, out)
    return out


def by_scipy(beta, first, second):
    def below(u):
        """[own arm, other arm]: the other's distribution function at the own arm's quantile."""
        if not beta:
            sd = np.sqrt(second)
            return special.ndtr(((first + sd * special.ndtri(u))[:, None] - first) / sd)
        low = special.betaincinv(first, second, u)[:, None]
        high = special.betaincinv(second, first, 1 - u)[:, None]
        near_one = special.betaincc(second, first, high)
        return np.where(low < 0.5, special.betainc(first, second, low), near_one)

    def ahead(u):
        return np.where(np.eye(len(first)), 1, below(u)).prod(axis=1)

    edges = special.expit(np.arange(-18, 19, 3))
    return integrate.quad_vec(ahead, 0, 1, epsabs=1e-9, points=edges)[0]


@pytest.mark.parametrize("beta", [False, True])
@pytest.mark.parametrize("arms", [2, 4, 10])
def test_the_quadrature_agrees_with_scipy(beta, arms):
    first, second = posteriors(beta, arms, 13)
    expected = [by_scipy(beta, *each) for each in zip(first.T, second.T, strict=True)]
    np.testing.assert_allclose(best(beta, first, second).T, expected, rtol=0, atol=5e-7)


@pytest.mark.parametrize("beta", [False, True])
def test_a_replay_does_not_depend_on_its_neighbours(beta):
    first, second = posteriors(beta, 5, 29)
    alone = [best(beta, first[:, [b]], second[:, [b]])[:, 0] for b in range(29)]
    np.testing.assert_array_equal(best(beta, first, second).T, alone)


@pytest.mark.parametrize("beta", [False, True])
def test_closed_arms_and_broken_replays_leave_the_others_as_they_were(beta):
    first, second = posteriors(beta, 4, 8)
    expected = best(beta, first[1:], second[1:])
    closed = np.zeros(first.shape, bool)
    closed[0] = closed[:, 0] = True
    first[1, 1], second[2, 2], first[3, 3] = np.nan, np.nan, np.inf
    found = best(beta, first, second, closed)
    np.testing.assert_allclose(found[1:, 4:], expected[:, 4:], rtol=0, atol=1e-12)
    assert (found[0, 4:] < 1e-40).all()
