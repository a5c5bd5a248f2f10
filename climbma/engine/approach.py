"""What an approach is. The engine pairs the inputs, cuts blocks and windows, and stores what the approach returns."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from pydantic import BaseModel

from climbma.approaches import DEFAULT
from climbma.common.errors import InputError
from climbma.common.timeline import Timeline
from climbma.engine.block import Block
from climbma.engine.components import has_consensus
from climbma.engine.distribution import Distribution
from climbma.engine.families.interface import family_of
from climbma.engine.options import Options
from climbma.engine.parameters import COMMON_PARAMETERS, Parameter
from climbma.engine.plan import Params, Plan, Window
from climbma.engine.registry import variants
from climbma.kernels.layout import gather

COMMON_OPTIONS = frozenset(
    {"approach", "kind", "family", "power", "startup_speed", "groups", "training", "lag", "seed"}
)


class Approach:
    """A way to train on a block of cells and to forecast from the result. A subclass needs `train` and `forecast`.

    Parameters are arrays (cell, ...), named in `parameters`. A summary of the region is arrays without a cell axis.
    """

    title: ClassVar[str]  # as it stands within a sentence
    description: ClassVar[str]  # one sentence on what it does
    references: ClassVar[tuple[str, ...]] = ()
    kinds: ClassVar[tuple[str, ...]] = ("forecast",)
    options: ClassVar[frozenset[str]] = frozenset()  # the fields of `Options` that it takes beside `COMMON_OPTIONS`
    choices: ClassVar[Mapping[str, tuple[Any, ...]]] = {}  # for those of which it takes only some values
    ignores: ClassVar[frozenset[str]] = frozenset()  # options that it accepts, and that have no effect
    settings: ClassVar[type[BaseModel] | None] = None  # options that are its own
    weighs: ClassVar[bool] = False  # whether it learns weights. The others' `weights` are equal.
    held_equal: ClassVar[str | None] = None  # the approach that differs from it only in holding the weights equal
    learns: ClassVar[bool] = True  # False if its forecast needs no training
    paired: ClassVar[bool] = True  # whether it compares models and observations date by date

    def suits(self, options: Options) -> bool:
        """Whether it is the one among the approaches of its name that these options mean."""
        return options.kind in self.kinds

    def parameters(self, options: Options) -> Mapping[str, Parameter]:
        """What a fit stores beside `COMMON_PARAMETERS`, from `train` or from `survey`."""
        return {}

    def defaults(self, options: Options) -> dict[str, Any]:
        """Values for options that were left at None. The kind and the family are settled by now."""
        return {}

    def check(self, options: Options, forecast: xr.DataArray, training: Timeline) -> Options:
        """The last word on the settled options: refuse them, or complete them."""
        return options

    def halo(self, options: Options) -> int:
        """How many cells past its own a block must reach, along the horizontal axes."""
        return 0

    def anchor_spacing(self, options: Options) -> float | None:
        """For a pass over the whole region: the least distance, in km, between the cells that stand for it."""
        return None

    def survey(self, anchors: Block, window: Window, plan: Plan) -> Params:
        """That pass: a small summary of the region in the training rows. `train` gets it whole, and `forecast` what
        `parameters` names of it. It may also be called on anchors that are all NaN, to learn its shapes."""
        raise NotImplementedError

    def train(self, block: Block, window: Window, plan: Plan, summary: Params) -> Params:
        """The parameters of each cell, or with `over` of each region. The block's arrays must stay as they are."""
        raise NotImplementedError

    def has_climate(self, options: Options) -> bool:
        """Whether, under `over`, each cell keeps some parameters of its own."""
        return False

    def climate(self, block: Block, window: Window, plan: Plan) -> Params:
        """Those parameters."""
        return {}

    def forecast(self, params: Params, block: Block, rows: np.ndarray, plan: Plan, summary: Params) -> Distribution:
        """The distribution at some rows of new model output. The plan's timeline is the block's."""
        raise NotImplementedError

    def predictors(self, block: Block, rows: np.ndarray, plan: Plan, summary: Params) -> np.ndarray:
        """A working copy (cell, model, row) of new model output, as the models' corrections take it."""
        return gather(block.f, rows)

    def correct(self, params: Params, block: Block, rows: np.ndarray, plan: Plan, summary: Params) -> np.ndarray:
        """Each model's corrected series (cell, model, row), from the same arguments as `forecast`.

        Where a fit holds its family's line for each model, that is the mean that the model would forecast alone.
        """
        family, table = family_of(plan.options), self.stored(plan.options)
        if not family.PARAMETERS.items() <= table.items():
            raise InputError(
                f"correct needs a correction for each model, but {self.title} fits none. "
                f"Refit with approach={DEFAULT!r}."
            )
        f, times = self.predictors(block, rows, plan, summary), plan.timeline[rows]
        cells, models, _ = f.shape
        alone = {
            name: array.reshape(cells * models, 1, *array.shape[2:])
            if array.ndim > 1 and table[name].dims[0] == "model"
            else array.repeat(models, 0)
            for name, array in params.items()
        }
        alone["weights"] = 1 + 0 * alone["weights"]
        each = f.reshape(-1, 1, len(rows)).copy()
        own = family.distribution(alone, each, times, plan.options).mean().reshape(f.shape)
        if plan.options.bounded and has_consensus(params):
            # One model's line varies more than the consensus does, and undoing the root turns that into a wet bias.
            shares = np.nan_to_num(params["weights"])[..., None] * np.isfinite(own)
            wanted = family.distribution(params, f, times, plan.options).mean() * shares.sum(1)
            total = np.nansum(shares * own, 1)
            own *= np.divide(wanted, total, out=np.ones_like(total), where=total > 0)[:, None]
        return own

    def history(self, params: Params, block: Block, plan: Plan) -> Params:
        """What a saved fit keeps of the record beside its parameters. Both are (cell, part, ...)."""
        return {}

    def label(self, params: xr.Dataset, plan: Plan) -> xr.Dataset:
        """A fit's parameters with the coordinates and attributes that are this approach's own."""
        return params

    def change(self, fit: Any, scenario: Any, **arguments: Any) -> Any:
        """See `Fit.change`."""
        raise InputError(
            f"change needs a projection, but this fit is {self.title} with kind={fit.options.kind!r}. Pairing the "
            "models' years with the observed ones shrinks their change. For free-running models, refit with "
            f"kind='projection' and approach={DEFAULT!r}."
        )

    @property
    def taken(self) -> frozenset[str]:
        """The names of all its options."""
        return COMMON_OPTIONS | self.options | set(self.settings.model_fields if self.settings else ())

    def refused(self, options: Options) -> list[str]:
        """The options that were given and do not apply."""
        return [
            name for name, value in options.given().items() if name not in self.ignores and not self.takes(name, value)
        ]

    def takes(self, name: str, value: Any) -> bool:
        """Whether an option applies with this value. A fit records only those that do."""
        return name in self.taken and value in self.choices.get(name, [value])

    def own(self, options: Options) -> Any:
        """Its `settings`, from among the options."""
        assert self.settings
        return self.settings(**{k: v for k, v in options.given().items() if k in self.settings.model_fields})

    def stored(self, options: Options) -> dict[str, Parameter]:
        """Every parameter that a fit may hold."""
        return COMMON_PARAMETERS | dict(self.parameters(options))


def approach_of(options: Options) -> Approach:
    """The approach for options whose kind is settled."""
    for approach in variants(options.approach):
        if approach.suits(options):
            return approach
    other = variants(options.approach)[0].kinds[0]
    raise InputError(
        f"approach={options.approach!r} is for kind={other!r}, but these models are taken as kind={options.kind!r}. "
        f"Choose another approach, or set kind={other!r}."
    )


def title_of(name: str) -> str:
    """An approach's name in words. One that is not registered keeps its name."""
    try:
        return variants(name)[0].title
    except InputError:
        return name.replace("_", " ")
