"""How climbma refuses and warns."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Input that climbma cannot use rightly. The message names the cause and the fix."""


class ClimbmaWarning(UserWarning):
    """A result is sound, but holds something that its user should know."""


def did_you_mean(word: object, choices: Iterable[object]) -> str:
    """A sentence that offers the choice nearest to a misspelt word, or lists the choices."""
    names = {str(choice).lower(): str(choice) for choice in choices}
    if near := get_close_matches(str(word).lower(), names, n=1):
        return f"Did you mean {names[near[0]]!r}?"
    return f"Choose from: {', '.join(names.values())}."
