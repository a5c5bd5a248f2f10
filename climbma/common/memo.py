"""Results that are worked out once, and kept by the object that they follow from."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")


def kept_in(kept: dict[Hashable, Any], key: Hashable, compute: Callable[[], Value]) -> Value:
    """The result under this key, computed now if it is not there yet."""
    if key not in kept:
        kept[key] = compute()
    return kept[key]
