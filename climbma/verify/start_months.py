"""`skill_by_start`: held-out scores for each start month and lead."""

from functools import partial
from typing import Any, Unpack

import numpy as np
import xarray as xr

from climbma.common.errors import InputError
from climbma.engine.cells import Outputs
from climbma.engine.job import Trainer
from climbma.engine.options import Options
from climbma.engine.signatures import shows_options
from climbma.keywords import ComparisonKeywords
from climbma.verify.options import Comparison
from climbma.verify.scoring import SCORES, Scored, named, ratio, shown
from climbma.verify.trial import Trial

_MONTHS = np.arange(1, 13)


@shows_options(Comparison, Options)
def skill_by_start(forecast: Any, obs: Any, **options: Unpack[ComparisonKeywords]) -> xr.Dataset:
    """The scores of `cross_validate`, apart for each month in which forecasts start.

    Parameters
    ----------
    forecast, obs, **options
        As `cross_validate` takes them. The forecasts need leads in months, as `open_ensemble` gives them. With
        `by="month"`, each start month and lead also has a fit of its own.

    Returns
    -------
    Dataset
        `crps`, `crpss`, `rmse`, `mae`, `coverage_90` and `n_samples`, along `approach`, `start_month` (1 to 12), `lead`
        if there are several, and the cells. A month with no start is NaN. `area_summary` gives their means.
    """
    settings, fit_options = Comparison.take(options)
    fit_options, names = settings.led(fit_options)
    trial = Trial.of(forecast, obs, fit_options, settings, names)
    ahead = months_ahead(trial.job.forecast)
    result = shown(named(trial.run(partial(_score, trial)), SCORES), names)
    starts = xr.DataArray(_MONTHS, {"start_month": ("start_month", _MONTHS, {"long_name": "start month"})})
    return result.isel(valid_month=(starts - 1 + ahead) % 12).transpose("approach", "start_month", ...)


def months_ahead(forecast: xr.DataArray) -> xr.DataArray | int:
    """The months from the start date to the first month of each lead's period."""
    lead = forecast.coords.get("lead")
    if lead is not None and lead.attrs.get("lead_units") == "months":
        return (lead - lead.attrs["first_lead"]).round().astype(int).reset_coords(drop=True)
    said = set(forecast["model_lead"].values.tolist()) - {""} if "model_lead" in forecast.coords else set()
    if len(said) == 1 and (words := said.pop().split())[1] == "months":
        return int(words[0])
    raise InputError(
        "Skill by start month needs monthly or seasonal forecasts with start dates, and the same leads for every "
        "model. Open such files with open_ensemble, or use cross_validate."
    )


def _score(trial: Trial, trainer: Trainer) -> Outputs:
    scored = Scored(trial, trainer)
    in_month = (trial.times.month[:, None] + 1 == _MONTHS).astype(float)
    count = (scored.used @ in_month)[:, None]
    found = {
        name: ratio(np.moveaxis(np.where(scored.used, values, 0) @ in_month, 0, 1), count)
        for name, values in scored.main_values.items()
    }
    found["rmse"] = np.sqrt(found["rmse"])
    found["crpss"] = scored.skill(found["crps"])
    found["n_samples"] = np.repeat(count.astype(np.int32), len(scored.crps), 1)
    return {name: (("approach", "valid_month"), values) for name, values in found.items()}
