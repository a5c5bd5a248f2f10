"""Elementary functions as polynomials. A call to the C library would stop the loop around it from vectorising."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import extending, types
from numpy.polynomial import Chebyshev, Polynomial

from climbma.kernels.compiling import helper

intrinsic: Any = extending.intrinsic

LOG_2 = math.log(2)
LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
FAR = 6.5  # standard deviations past which the normal's partial mean is under 2e-11
LARGE_SHAPE = 2e4  # past it, the incomplete gamma series would need over a thousand terms


def _polynomial(function: Callable[[float], float], degree: int, low: float = -1, high: float = 1) -> tuple[float, ...]:
    """Coefficients, highest first, of the polynomial that meets `function` at the Chebyshev points."""
    series = Chebyshev.interpolate(np.vectorize(function), degree, domain=[low, high])
    return tuple(float(c) for c in series.convert(kind=Polynomial).coef[::-1])


def _tail(z: float) -> float:
    return 0.5 * math.erfc(z / math.sqrt(2))


def _root_of_excess() -> tuple[float, ...]:
    """The polynomial whose eighth power is E|Z - z| - z. That root falls gently, so ten terms do the work of 22."""
    points = FAR / 2 * (1 - np.cos(np.linspace(0, math.pi, 200)))
    excess = np.array([2 * (math.exp(-z * z / 2 - LOG_ROOT_2PI) - z * _tail(z)) for z in points])
    series = Polynomial.fit(points, excess ** (1 / 8), 10, w=excess ** (7 / 8) + 1e-9)
    return tuple(float(c) for c in series.convert().coef[::-1])


def _mills(x: float) -> float:
    z = 4 * (1 + x) / (1 - x)
    return _tail(z) * math.exp(z * z / 2 + LOG_ROOT_2PI) * (z + 4)


_EXP = _polynomial(math.exp, 8, -LOG_2 / 2, LOG_2 / 2)
_ATANH = _polynomial(lambda q: 2 * math.atanh(math.sqrt(q)) / math.sqrt(q), 6, 0, 0.0295)
_EXCESS = _root_of_excess()
_MILLS = _polynomial(_mills, 15, -1, 0.8)


@intrinsic
def _as_float(_: Any, bits: Any) -> Any:
    return types.float64(types.int64), lambda context, builder, _, args: builder.bitcast(
        args[0], context.get_value_type(types.float64)
    )


@intrinsic
def _as_bits(_: Any, value: Any) -> Any:
    return types.int64(types.float64), lambda context, builder, _, args: builder.bitcast(
        args[0], context.get_value_type(types.int64)
    )


@intrinsic
def _horner(_: Any, coefficients: Any, x: Any) -> Any:
    """A polynomial as straight chains of multiply-adds, which the optimiser neither loops over nor reorders.

    A long one is split into its even and odd terms, so that the processor has two chains to overlap.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def chain(terms: list[Any], at: Any) -> Any:
            total = terms[0]
            for term in terms[1:]:
                total = builder.fadd(builder.fmul(total, at, flags=["contract"]), term, flags=["contract"])
            return total

        terms = [builder.extract_value(args[0], i) for i in range(len(coefficients))]
        if len(terms) < 8:
            return chain(terms, args[1])
        square = builder.fmul(args[1], args[1])
        return chain([chain(terms[-2::-2][::-1], square), chain(terms[::-2][::-1], square)], args[1])

    return types.float64(coefficients, types.float64), build


@intrinsic
def _pick(_: Any, value: Any, so_far: Any, test: Any) -> Any:
    """`value` if it passes the `test` against `so_far`. Neither may be NaN, so that a search by it can vectorise."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        passes = builder.fcmp_ordered(test.literal_value, args[0], args[1], flags=["nnan", "nsz"])
        return builder.select(passes, args[0], args[1], flags=["nnan", "nsz"])

    return (types.float64(types.float64, types.float64, test), build) if isinstance(test, types.Literal) else None


@helper
def widened(low: float, high: float, value: float) -> tuple[float, float]:
    """The range from low to high with one more value, unless that is NaN."""
    return _pick(smaller(value, np.inf), low, "<"), _pick(larger(value, -np.inf), high, ">")


@helper
def larger(a: float, b: float) -> float:
    """The larger of two numbers, as one instruction; `b` where either is NaN."""
    return a if a > b else b


@helper
def smaller(a: float, b: float) -> float:
    """The smaller of two numbers, as one instruction; `b` where either is NaN."""
    return a if a < b else b


@helper
def exp(x: float) -> float:
    """exp(x) to 2e-12 relative, for x under 700. It stops falling at exp(-300), so products stay normal numbers."""
    x = larger(x, -300.0)
    n = np.rint(x * (1 / LOG_2))
    # Beside 2**52, an integer lies in the low bits; the shift moves it into the exponent.
    return _horner(_EXP, x - n * LOG_2) * _as_float(_as_bits(n + (2.0**52 + 1023)) << 52)


@helper
def log(x: float) -> float:
    """log(x) to 1e-14 relative, for finite x above zero: x = 2**n m, and log m = 2 atanh((m - 1) / (m + 1))."""
    bits = _as_bits(x)
    n = (bits - 0x3FE6A09E667F3BCD) >> 52  # the bits of sqrt(1/2), so that m lies in [sqrt(1/2), sqrt(2))
    m = _as_float(bits - (n << 52))
    s = (m - 1) / (m + 1)
    return np.int32(n) * LOG_2 + s * _horner(_ATANH, s * s)


@helper
def mean_distance(z: float) -> float:
    """E|Z - z| for a standard normal Z, to 1e-9."""
    z = abs(z)
    return z + _horner(_EXCESS, smaller(z, FAR)) ** 8


@helper
def normal_cdf_pdf(z: float) -> tuple[float, float]:
    """The standard normal's distribution function, to 1e-10 relative in the lower tail, and its density."""
    far = smaller(abs(z), 24.0)
    density = exp(-0.5 * far * far - LOG_ROOT_2PI)
    inverse = 1 / (far + 4)
    tail = density * inverse * _horner(_MILLS, (far - 4) * inverse)
    return (1 - tail if z > 0 else tail), density


@helper
def gamma_peak(a: float) -> tuple[float, float, float]:
    """h(a) = a log a - a - log Gamma(a), with a h'(a) and a**2 h''(a): Stirling's series, taken at a + 6."""
    # P = a (a + 1) ... (a + 5) = q (q + 4) (q + 6), with q = a (a + 5)
    q, dq = a * (a + 5), 2 * a + 5
    product, slope = q * (q + 4) * (q + 6), (3 * q + 20) * q + 24
    inverse = 1 / product
    first, second = slope * dq * inverse, ((6 * q + 20) * dq * dq + 2 * slope) * inverse
    i = 1 / (a + 6)
    ii = i * i
    ratio = log(a * i)
    stirling = i * (1 / 12 - ii * (1 / 360 - ii * (1 / 1260 - ii * (1 / 1680 - ii * (1 / 1188)))))
    digamma = i * 0.5 + ii * (1 / 12 - ii * (1 / 120 - ii * (1 / 252 - ii * (1 / 240))))
    trigamma = i + ii * (0.5 + i * (1 / 6 - ii * (1 / 30 - ii * (1 / 42 - ii * (1 / 30)))))
    peak = a * ratio + 6 - LOG_ROOT_2PI - stirling + log(product * ii * ii * i * math.sqrt(i))
    return peak, a * (ratio + digamma + first), a + a * a * (second - first * first - trigamma)


@helper
def gamma_reach(a: float) -> float:
    """Where the gamma distribution of rate 1 has under 1e-15 left above."""
    return a + 8 * math.sqrt(a) + 36


@helper
def cube_root_score(a: float, x: float) -> float:
    """The normal score of x in the gamma distribution (Wilson and Hilferty 1931), good to 0.01 / a in probability."""
    return (exp(log(larger(x / a, 1e-300)) / 3) - 1 + 1 / (9 * a)) * 3 * math.sqrt(a)


@helper
def gamma_cdf(a: float, x: float) -> float:
    """The regularised incomplete gamma function, x**a e**-x / Gamma(a + 1) sum_n x**n / ((a + 1) ... (a + n))."""
    if not 0 < x < gamma_reach(a):
        return 1.0 if x > 0 else 0.0
    if a > LARGE_SHAPE:
        return normal_cdf_pdf(cube_root_score(a, x))[0]
    term, total, n = 1.0, 1.0, a
    while term > 1e-16 * total:
        n += 1
        term *= x / n
        total += term
    return min(total * math.exp(a * math.log(x) - x - math.lgamma(a + 1)), 1.0)
