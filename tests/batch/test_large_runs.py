"""What keeps a large or a first run quick: thinned maps, and kernels that are compiled ahead."""

import subprocess
import sys

import numba
import numpy as np
import pytest
import xarray as xr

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


@pytest.mark.parametrize("part", ["solver", "scores"])
@pytest.mark.parametrize("family", ["normal", "gamma0"])
def test_the_made_up_input_reaches_the_kernels(monkeypatch, part, family):
    from climbma.kernels.families import gamma, gamma_mixture, normal, normal_mixture

    module, name = {
        ("solver", "normal"): (normal, "solve_normal"),
        ("solver", "gamma0"): (gamma, "solve_gamma"),
        ("scores", "normal"): (normal_mixture, "normal_crps"),
        ("scores", "gamma0"): (gamma_mixture, "gamma_crps"),
    }[part, family]
    kernel, signatures = getattr(module, name), set()
    monkeypatch.setattr(module, name, lambda *args: signatures.add(tuple(map(numba.typeof, args))) or kernel(*args))
    precompile.call_kernels(part, family)
    ahead = set(signatures)
    values = np.random.default_rng(1).gamma(2, size=(60, 4)).round().astype("float32")
    precompile.cb.fit(values[:, 1:], values[:, 0], family=family).predict(values[:, 1:]).crps(values[:, 0])
    assert signatures == ahead
