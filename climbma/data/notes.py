"""What opening an ensemble has to tell its user: repairs, warnings and mistakes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from climbma.common.errors import InputError

_MOST_ERRORS_SHOWN = 20


def listing(items: Iterable[object], most: int = 12) -> str:
    """Distinct items joined by commas, cut short if they are many."""
    texts = list(dict.fromkeys(map(str, items)))
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


class _Gathered(InputError):
    """Refusals that have been noted already."""


@dataclass
class Notes:
    """Gathers findings, so that one sentence can serve many inputs and all mistakes are reported together."""

    inputs: list[dict[str, Any]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    _subjects: dict[tuple[str, bool], dict[object, None]] = field(default_factory=dict)

    def add(self, subject: object, sentence: str, *, warn: bool = False) -> None:
        """Record a repair. With `warn`, it rests on an assumption or loses data, and is also issued as a warning."""
        self._subjects.setdefault((sentence, warn), {})[subject] = None

    def withdraw(self, subject: object, ending: str) -> None:
        """Forget a subject's sentences that end in a given way."""
        for key in [key for key in self._subjects if key[0].endswith(ending)]:
            self._subjects[key].pop(subject, None)
            if not self._subjects[key]:
                del self._subjects[key]

    @property
    def repairs(self) -> list[str]:
        return [f"{listing(subjects)}: {sentence}" for (sentence, _), subjects in self._subjects.items()]

    @property
    def warnings(self) -> list[str]:
        return [text for text, (_, warn) in zip(self.repairs, self._subjects, strict=True) if warn]

    @contextmanager
    def attempt(self, subject: object = None) -> Iterator[None]:
        """Keep a refusal for later, with its subject in front, and carry on after the block."""
        try:
            yield
        except InputError as error:
            self.keep(error, subject)

    def keep(self, error: InputError, subject: object = None) -> None:
        message = str(error) if subject is None or str(error).startswith(str(subject)) else f"{subject}: {error}"
        if not isinstance(error, _Gathered) and message not in self.errors:
            self.errors.append(message)

    def refusal(self) -> InputError:
        """All the refusals so far, as one."""
        return InputError(self._message())

    def stop_if_wrong(self) -> None:
        if self.errors:
            raise _Gathered(self._message())

    def _message(self) -> str:
        shown = "".join(f"\n- {error}" for error in self.errors[:_MOST_ERRORS_SHOWN])
        return self.errors[0] if len(self.errors) == 1 else f"{len(self.errors):,} mistakes in the inputs:{shown}"
