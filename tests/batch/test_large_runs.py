"""What keeps a large or a first run quick: thinned maps, kernels that are compiled ahead, and shared surveys."""

import subprocess
import sys

import numba
import numpy as np
import pytest
import xarray as xr

import climbma as cb
from climbma.approaches.bma.consensus.approach import Consensus
from climbma.batch.products import base
from climbma.batch.run import precompile


@pytest.mark.parametrize(("sizes", "expected"), [((10, 10), (10, 10)), ((20, 40), (7, 13)), ((1, 400), (1, 200))])
def test_a_map_is_thinned_only_past_the_limit(monkeypatch, sizes, expected):
    monkeypatch.setattr(base, "MAP_CELLS", 100)
    coords = {dim: np.arange(size) / 10 for dim, size in zip(("lat", "lon"), sizes, strict=True)}
    result = xr.Dataset({"weights": (("lat", "lon"), np.random.default_rng(0).random(sizes))}, coords)
    thinned = base.thinned(result)
    assert thinned.weights.shape == expected
    xr.testing.assert_identical(thinned, result.sel(thinned.coords))


def test_processes_compile_ahead_only_once_the_run_compiles_and_end_with_it(monkeypatch):
    started, popen = [], subprocess.Popen

    def sleeper(command, **options):
        started.append(popen([sys.executable, "-S", "-c", "import time; time.sleep(60)"], **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", sleeper)
    with precompile.compiling_ahead("normal"):
        assert not started
        assert [numba.njit(lambda x: 2 * x)(value) for value in (1, 1.5)] == [2, 3]
        assert [process.poll() for process in started] == [None, None]
    assert all(process.returncode for process in started)


@pytest.mark.parametrize("family", ["normal", "gamma0"])
def test_the_made_up_input_compiles_what_a_verification_calls(monkeypatch, family):
    from climbma.kernels import ranges, scores
    from climbma.kernels.families import gamma, gamma_mixture, normal, normal_mixture

    own = {normal: "solve_normal", normal_mixture: "normal_crps"}
    own = own if family == "normal" else {gamma: "solve_gamma", gamma_mixture: "gamma_crps"}
    shared = ("ensemble_crps", "run_sums", "persistence", "pit_histogram", "ordered_pairs", "reliability_sums")
    calls = set()

    def spy(kernel):
        return lambda *args: calls.add((kernel, *map(numba.typeof, args))) or kernel(*args)

    for module, name in [*own.items(), (ranges, "bound"), *((scores, name) for name in shared)]:
        monkeypatch.setattr(module, name, spy(getattr(module, name)))
    for part in precompile.PARTS:
        precompile.call_kernels(part, family)
    ahead = set(calls)
    calls.clear()
    values = np.random.default_rng(1).gamma(2, size=(60, 4)).round().astype("float32")
    cb.verification(values[:, 1:], values[:, 0], family=family)
    assert calls == ahead


def test_a_task_takes_over_the_surveys_that_another_has_made(recipe, monkeypatch):
    surveys, survey = [], Consensus.survey
    monkeypatch.setattr(Consensus, "survey", lambda *args: surveys.append(1) or survey(*args))
    path = recipe(regions={"globe": None}, products=["fit", "skill"], predict=None, tile_cells=72)
    cb.run(path, task=(0, 2), workers=1)
    assert len(surveys) == 1 + 5  # the whole record and each fold
    cb.run(path, task=(1, 2), workers=1)
    assert len(surveys) == 1 + 5 + 1  # the whole record's again, which nothing could be done beside
    assert list(cb.run(path, step="merge", workers=1)) == ["globe"]
