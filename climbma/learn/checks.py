"""Refusals of an estimator's settings."""

from collections.abc import Sequence
from numbers import Integral

from climbma.common.errors import InputError


def require(valid: object, name: str, value: object, wanted: str) -> None:
    """Refuse a setting unless it is valid."""
    if not valid:
        raise InputError(f"{name}={value!r} is not valid: it should be {wanted}.")


def require_choice(name: str, value: object, choices: Sequence[object]) -> None:
    """Refuse a setting that is none of its choices."""
    require(value in choices, name, value, f"{', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}")


def is_count(value: object) -> bool:
    """Whether this is a whole number above zero."""
    return isinstance(value, Integral) and int(value) > 0
