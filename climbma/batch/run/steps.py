"""The steps of a run: stage the inputs, settle the options, compute the tiles, and finish each region."""

import logging
import re
import shutil
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any, Literal, TypeVar

import dask
from rich.progress import Progress

from climbma.batch.backends.workers import Outcome, Work, Workers, processes, threads
from climbma.batch.products import PRODUCTS, rivals_of
from climbma.batch.run.across import clear_across, write_across
from climbma.batch.run.finish import Presentation, conclude, draw, finished_summary, publish, require_tiles
from climbma.batch.run.merge import merge
from climbma.batch.run.plan import RunPlan, keep_tiling
from climbma.batch.run.precompile import PARTS, call_kernels, compiling_ahead
from climbma.batch.run.region import Region
from climbma.batch.run.resources import release_memory
from climbma.batch.run.tile import Tile
from climbma.batch.run.tiles import compute_tile, cut_tile, missing_products, settle, tiled_products
from climbma.common.errors import ClimbmaWarning, InputError

logger = logging.getLogger(__name__)

Key = TypeVar("Key")
Step = Literal["stage", "tiles", "merge"]
Summaries = dict[str, dict[str, Any]]

# A tile's warning counts that tile's cells. The summary counts them for the region.
COUNTS_CELLS = re.compile(r"\d of [\d,]+ cells")


class RunError(RuntimeError):
    """Some regions failed. `summaries` holds those of the others, which are finished."""

    def __init__(self, message: str, summaries: Summaries) -> None:
        super().__init__(message)
        self.summaries = summaries


class RefusedRunError(RunError, InputError):
    """Some regions failed, each because of its input."""


class Steps:
    """The steps of a run. A region that fails in one is left out of the next."""

    def __init__(self, plan: RunPlan, pool: Workers, bars: Progress, remote: bool) -> None:
        self.plan, self.pool, self.bars, self.remote = plan, pool, bars, remote
        self.failures: dict[str, Outcome] = dict(plan.refused)
        self.summaries = {region.name: done for region in plan.regions if (done := finished_summary(region))}
        self.notes: dict[str, None] = {}
        logger.info("Up to date: %s.", ", ".join(self.summaries) or "no region")

    @property
    def active(self) -> list[Region]:
        return [region for region in self.plan.regions if region.name not in self.failures | self.summaries]

    def advance(self, step: Step | None, task: tuple[int, int]) -> None:
        for region in self.active:
            keep_tiling(region)
            (region.scratch / "failure").unlink(missing_ok=True)
        if step == "stage":
            return self._stage(self.active, task)
        if step != "merge":
            tiles = [(region, name) for region in self.active for name in region.tile_names][
                task[0] % task[1] :: task[1]
            ]
            tiles = [(region, name) for region, name in tiles if missing_products(region, name)]
            self._prepare(list({region.name: region for region, _ in tiles}.values()), task)
            with self._compiling():
                self._compute([(region, name) for region, name in tiles if region.name not in self.failures])
        if step != "tiles":
            whole = [r for r in self.active if not all(PRODUCTS[name].tiled(r) for name in r.pending)]
            self._prepare([region for region in whole if region.settled is None], task)
            self._finish()
            self._clean()

    def _prepare(self, regions: list[Region], task: tuple[int, int]) -> None:
        """Bring the regions' inputs within reach, and settle their options."""
        if task[1] > 1:  # tasks that start before the staging is done share it out
            self._stage(regions, (0, 1), wait=False)
        self._stage(regions, (0, 1))
        regions = [
            r for r in regions if r.name not in self.failures and any(PRODUCTS[name].trains for name in r.pending)
        ]
        jobs = ((region, partial(settle, region)) for region in regions)
        for region, outcome in self._map("Settling", self._for_data, jobs, len(regions)):
            if outcome.error:
                self._fail(region, outcome)
            region.settled = outcome.value

    def _stage(self, regions: list[Region], task: tuple[int, int], wait: bool = True) -> None:
        needed = self.plan.needed(regions)
        for staging in needed.values():
            staging.load()
        blocks = {name: staging.missing(task) for name, staging in needed.items()}
        jobs = ((name, partial(piece.stage, wait)) for name in needed for piece in needed[name].pieces(blocks[name]))
        for name, outcome in self._map("Reading", self.pool, jobs, sum(map(len, blocks.values()))):
            if outcome.error:
                if not outcome.refused:
                    outcome.error = f"Copying the {name} input to {self.plan.scratch} failed. {outcome.error}"
                for region in regions:
                    self._fail(region, outcome)
                break

    def _compiling(self) -> AbstractContextManager[None]:
        """Left to themselves, workers come to the same kernels at the same time, and would compile on one core.

        A run on threads leaves the memory of its workers' processes free for others.
        """
        families = [region.settled.comparison["family"] for region in self.active if region.settled]
        if not families or self.plan.resources.workers == 1 or self.remote:
            return nullcontext()
        if not self.plan.staged:
            return compiling_ahead(families[0])
        if rivals_of(self.plan.recipe):
            list(self.pool.map((part, partial(call_kernels, part, families[0])) for part in PARTS))
        return nullcontext()

    def _compute(self, tiles: list[tuple[Region, str]]) -> None:
        each = self._threads(len(tiles))
        jobs = (((region, name), partial(_compute_tile, cut_tile(region, name), each)) for region, name in tiles)
        for (region, name), outcome in self._map("Tiles", self._for_data, jobs, len(tiles)):
            if outcome.error:
                outcome.error = f"Tile {name}: {outcome.error}" if len(region.windows) > 1 else outcome.error
                self._fail(region, outcome, record=False)
            else:
                logger.info("Region %s: tile %s is done.", region.name, name)

    def _finish(self) -> None:
        self.plan.require_unchanged()
        self.plan.require_no_clash()
        recipe, regions = self.plan.recipe, self.active
        if regions:
            clear_across(recipe, self.plan.inputs)
        if not self.remote:  # idle workers would keep memory that the figures of a large region need
            self.pool.close()
            if self.plan.staged:
                release_memory()
            self.pool = processes(self.plan.finishers(regions)) if self.plan.staged or len(regions) > 2 else Workers()
        _clear_aside(regions)
        try:
            self._present(self._publish())
        finally:
            if not self.remote:
                self.pool.close()
            _clear_aside(regions)
        across = write_across(recipe, self._in_order())
        if self.summaries and "report" in recipe.products:
            from climbma.batch.report import write_index

            failed = {name: str(outcome.error) for name, outcome in self.failures.items()}
            write_index(recipe.path(recipe.output), self._in_order(), failed, across)

    def _publish(self) -> dict[str, Presentation]:
        """Merge each region's products side by side, and put them in its folder."""
        self._each("Checking", [(r, partial(require_tiles, r.without_inputs())) for r in self.active])
        jobs = [(r, partial(merge, r.without_inputs(), name)) for r in self.active for name in tiled_products(r)]
        rest = self._each("Merging", jobs)
        self._each("Storing", [(r, job) for r in self.active for own in rest[r.name] for job in own])
        each = self._threads(len(self.active))
        drafts = self._each("Summing", [(r, partial(publish, r, each)) for r in self.active])
        return {region.name: drafts[region.name][0] for region in self.active}

    def _present(self, drafts: dict[str, Presentation]) -> None:
        """Draw the figures, each product's apart if there are workers to spare, and complete the regions."""
        jobs: list[tuple[Region, Work]] = []
        for region in self.active if "figures" in self.plan.recipe.products else ():
            names = list(region.fingerprints)
            for own in [[name] for name in names] if self.pool.count > len(drafts) else [names]:
                jobs.append((region, partial(draw, region.without_inputs(), drafts[region.name], own)))
        for name, drawn in self._each("Drawing", jobs).items():
            drafts[name].files |= {file: table for files in drawn for file, table in files.items()}
        done = self._each("Writing", [(r, partial(conclude, r.without_inputs(), drafts[r.name])) for r in self.active])
        for region in self.active:
            self.summaries[region.name] = summary = done[region.name][0]
            logger.info("Region %s: wrote %s.", region.name, region.folder)
            self.notes |= dict.fromkeys(_odd_cells(summary))

    def _each(self, title: str, jobs: Sequence[tuple[Region, Work]]) -> dict[str, list[Any]]:
        """For each region, what its jobs returned, in their order. A job that fails takes its region along."""
        outcomes = dict(self._map(title, self.pool, enumerate(job for _, job in jobs), len(jobs)))
        values = defaultdict(list)
        for index, (region, _) in enumerate(jobs):
            if outcomes[index].error:
                self._fail(region, outcomes[index])
            else:
                values[region.name].append(outcomes[index].value)
        return values

    def _clean(self) -> None:
        """Remove the work in progress that no region needs any more."""
        done = [region.scratch for region in self.plan.regions if region.name in self.summaries]
        for folder in [self.plan.scratch] if len(done) == len(self.plan.regions) else done:
            shutil.rmtree(folder, ignore_errors=True)

    def conclude(self) -> Summaries:
        for note in self.notes:
            warnings.warn(note, ClimbmaWarning, stacklevel=3)
        if self.failures:
            message = "\n".join(f"Region {name}: {outcome.error}" for name, outcome in self.failures.items())
            refused = all(outcome.refused for outcome in self.failures.values())
            raise (RefusedRunError if refused else RunError)(message, self._in_order())
        return self._in_order()

    def _in_order(self) -> Summaries:
        return {r.name: self.summaries[r.name] for r in self.plan.regions if r.name in self.summaries}

    @property
    def _for_data(self) -> Workers:
        """Input that is in this process's memory is computed on threads, since the kernels release the GIL."""
        return self.pool if self.plan.staged else threads(self.plan.resources.workers)

    def _threads(self, jobs: int) -> int:
        """The threads for each of these jobs, if it computes lazily: those of the workers that have no job."""
        return 1 if self.remote else max(self.plan.resources.workers // max(jobs, 1), 1)

    def _map(
        self, title: str, pool: Workers, jobs: Iterable[tuple[Key, Work]], total: int
    ) -> Iterator[tuple[Key, Outcome]]:
        if not total:
            return
        logger.info("%s: %d jobs.", title, total)
        bar = self.bars.add_task(title, total=total)
        try:
            for key, outcome in (pool if total > 1 or pool is self.pool else Workers()).map(jobs):
                self.notes |= {note: None for note in outcome.notes if not COUNTS_CELLS.search(note)}
                self.bars.update(bar, advance=1, refresh=True)
                yield key, outcome
        finally:
            if pool is not self.pool:
                pool.close()

    def _fail(self, region: Region, outcome: Outcome, record: bool = True) -> None:
        logger.info("Region %s failed: %s\n%s", region.name, outcome.error, outcome.details)
        self.failures.setdefault(region.name, outcome)
        if record:
            with suppress(OSError):
                (region.scratch / "failure").write_text(str(outcome.error), encoding="utf-8")


def _clear_aside(regions: list[Region]) -> None:
    for region in regions:
        shutil.rmtree(region.aside, ignore_errors=True)


def _odd_cells(summary: dict[str, Any]) -> Iterator[str]:
    """A warning for each status that a region's user should know of."""
    cells = summary.get("cells", {})
    for status in sorted(cells.keys() & {"too_few_samples", "not_converged"}):
        yield f"Region {summary['region']}: {cells[status]:,} of {sum(cells.values()):,} cells have status {status}."


def _compute_tile(tile: Tile, threads: int) -> None:
    if not tile.lazy:
        return compute_tile(tile)
    # Another thread would have a heap of its own, and could not reuse what this one has freed.
    scheduler = "threads" if threads > 1 else "synchronous"
    with dask.config.set({"climbma.eager": True}, scheduler=scheduler, num_workers=threads):
        compute_tile(tile)
