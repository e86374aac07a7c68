"""Special functions in plain arithmetic: they vectorize, and are the same on every platform."""

import math

from trialtest.compiled.jit import on_packs
from trialtest.compiled.packs import Pack, exponent_of, larger, smaller, two_to, where

_TAYLOR = tuple(1 / math.factorial(n) for n in range(11, -1, -1))
_ARTANH = tuple(2 / (2 * n + 1) for n in range(17, -1, -1))
_STIRLING = (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_ROUNDER = 1.5 * 2.0**52
# ln 2 in two parts, the first short enough that its multiples are exact.
_LN2_HEAD, _LN2_TAIL = 0.693145751953125, 1.4286068203094173e-06

# Chebyshev fit of 2^x from −½ to ½. Relative error under 3e-9.
_TWO_TO = (
    0.00015461444724808513,
    0.0013400428177711937,
    0.00961805667843204,
    0.05550327226669895,
    0.24022650922289554,
    0.6931472067028329,
    1.0,
)

# Chebyshev fit of Φ(−z)·exp(z²/2)/t in 2t − 1, with t = 1/(1 + z/4). Relative error under 1e-12.
_NORMAL_TAIL = (
    1.0056495553735719e-08,
    3.049072234558126e-08,
    -1.8962387922776583e-07,
    -1.2613966746153237e-07,
    1.4075456376833639e-06,
    1.6647570321141211e-07,
    -8.741413048281025e-06,
    -4.7529600758509293e-07,
    5.775753703984084e-05,
    3.33364469989962e-05,
    -0.0004077012236402576,
    -0.000869923246885281,
    0.001885046859361904,
    0.015099143740102782,
    0.046630464509524516,
    0.09678435018493675,
    0.15197416049267637,
    0.1888212826039411,
)


@on_packs
def _six_terms[Numbers: (float, Pack)](c: tuple[float, ...], i: int, x: Numbers) -> Numbers:
    """The polynomial with coefficients c[i:i + 6], highest first. A loop would not vectorize."""
    square = x * x
    return ((c[i] * x + c[i + 1]) * square + (c[i + 2] * x + c[i + 3])) * square + (
        c[i + 4] * x + c[i + 5]
    )


@on_packs
def _sixth_power[Numbers: (float, Pack)](x: Numbers) -> Numbers:
    square = x * x
    return square * (square * square)


@on_packs
def _twelve_terms[Numbers: (float, Pack)](c: tuple[float, ...], i: int, x: Numbers) -> Numbers:
    return _six_terms(c, i, x) * _sixth_power(x) + _six_terms(c, i + 6, x)


@on_packs
def _eighteen_terms[Numbers: (float, Pack)](c: tuple[float, ...], x: Numbers) -> Numbers:
    return _twelve_terms(c, 0, x) * _sixth_power(x) + _six_terms(c, 12, x)


@on_packs
def exp[Numbers: (float, Pack)](x: Numbers) -> Numbers:
    """exp(x) for x up to 700. Below −600 it stays at exp(−600), clear of slow subnormals."""
    x = larger(x, -600.0)
    shifted = x * (1 / math.log(2)) + _ROUNDER
    power = shifted - _ROUNDER
    rest = x - power * _LN2_HEAD - power * _LN2_TAIL
    return _twelve_terms(_TAYLOR, 0, rest) * two_to(shifted)


@on_packs
def rough_two_to[Numbers: (float, Pack)](x: Numbers) -> Numbers:
    """2^x to eight digits, in half the time of `exp`. Below −200 it stays there."""
    x = larger(x, -200.0)
    shifted = x + _ROUNDER
    rest = x - (shifted - _ROUNDER)
    return (_six_terms(_TWO_TO, 0, rest) * rest + _TWO_TO[6]) * two_to(shifted)


@on_packs
def log[Numbers: (float, Pack)](x: Numbers) -> Numbers:
    """For positive numbers. With x = 2ⁿ·m, log m is twice the artanh of (m − 1)/(m + 1)."""
    power = exponent_of(x * math.sqrt(2.0))
    rest = x * two_to(_ROUNDER - power)
    s = (rest - 1.0) / (rest + 1.0)
    return power * math.log(2.0) + s * _twelve_terms(_ARTANH, 6, s * s)


@on_packs
def log_gamma[Numbers: (float, Pack)](x: Numbers) -> Numbers:
    """Stirling's series at x + 6, and back by Γ(x + 1) = xΓ(x). Good to twelve digits."""
    far, pairs = x + 6.0, x * (x + 5.0)
    inverse = 1.0 / far
    series = inverse * _six_terms(_STIRLING, 0, inverse * inverse) + 0.5 * math.log(2 * math.pi)
    return (far - 0.5) * log(far) - far + series - log(pairs * (pairs + 4.0) * (pairs + 6.0))


@on_packs
def softplus[Numbers: (float, Pack)](z: Numbers) -> Numbers:
    """log(1 + exp(z)), where log(1 + e) is twice the inverse hyperbolic tangent of e/(2 + e)."""
    positive = larger(z, 0.0)
    small = exp(z - 2.0 * positive)
    s = small / (2.0 + small)
    return positive + s * _eighteen_terms(_ARTANH, s * s)


@on_packs
def normal_tail[Numbers: (float, Pack)](z: Numbers) -> Numbers:
    """The smaller tail of the standard normal, Φ(−|z|)."""
    z = smaller(larger(z, 0.0 - z), 34.0)
    t = 4.0 / (4.0 + z)
    return _eighteen_terms(_NORMAL_TAIL, 2.0 * t - 1.0) * t * exp(-0.5 * z * z)


@on_packs
def normal_cdf[Numbers: (float, Pack)](z: Numbers) -> Numbers:
    tail = normal_tail(z)
    return where(z < 0.0, tail, 1.0 - tail)
