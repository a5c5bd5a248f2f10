"""What verification and outlooks take beside a scheme. Recipes read these too, so nothing heavy is imported."""

from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import BeforeValidator, Field

from climbma.verify.settings import Settings
from climbma.verify.splits import Split

FDR = 0.05
Recalibration = Literal["platt", "isotonic"]
Yearly = Literal["crps", "crps_fair", "rmse", "mae", "bias", "log_score", "coverage_90", "width_90", "rps", "brier"]


class Comparison(Split):
    """A scheme, and how strictly methods are compared under it."""

    fdr: Annotated[float, Field(gt=0, lt=1)] = FDR
    """The false-discovery rate behind `significant`."""


class DryMask(Settings):
    """Where terciles are not given."""

    dry: float | None = None
    """The lower tercile at or under which a climate is too dry for terciles. By default 0.1 mm/day, for rain."""


def _listed(value: Any) -> Any:
    return np.atleast_1d(value).tolist()


class Verification(Comparison, DryMask):
    """A comparison, and what else is scored in it."""

    thresholds: Annotated[
        list[float], BeforeValidator(_listed, json_schema_input_type=float | list[float]), Field(max_length=100)
    ] = Field(default=[])
    """Values, in the observations' units, whose exceedance gets a Brier score."""
    yearly: Annotated[list[Yearly], BeforeValidator(_listed)] = Field(default=list(get_args(Yearly)))
    """The scores that are given year by year too."""


class Outlook(DryMask):
    """How tercile probabilities are made."""

    recalibrate: Recalibration | None = None
    """Correct the probabilities by their held-out record."""


class Terciles(Split, Outlook):
    """How tercile probabilities are made and held out."""
