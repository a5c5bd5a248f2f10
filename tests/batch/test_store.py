import gc
import tempfile
from pathlib import Path

import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from climbma.common import chunks
from climbma.common.store import CellStore, merge_chunks

axis = st.lists(st.integers(1, 3), min_size=1, max_size=3).map(tuple)


@given(series=st.lists(axis, min_size=1, max_size=2), cells=st.lists(axis, max_size=2), seed=st.integers(0, 99))
def test_store_returns_what_numpy_indexing_does(series, cells, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=[sum(sizes) for sizes in series + cells])
    kept = np.asarray(rng.random(values.shape[len(series) :]) < 0.7)
    wanted = rng.choice([-1, *np.flatnonzero(kept)], size=(3, 4))
    with tempfile.TemporaryDirectory() as folder:
        store = CellStore(Path(folder), tuple(series + cells), len(series), values.dtype, kept)
        for index in store.pieces():
            assert not store.has(index)
            store.write(index, values[store.slices(index)])
            assert store.has(index)
        assert sum(file.stat().st_size for file in Path(folder).iterdir()) == store.nbytes
        expected = values.reshape(*values.shape[: len(series)], -1)[..., wanted]
        np.testing.assert_array_equal(store.read(wanted), np.where(wanted < 0, np.nan, expected))


@given(sizes=st.lists(axis, min_size=1, max_size=4), limit=st.integers(1, 200))
def test_merged_chunks_split_no_block_and_keep_to_the_limit(sizes, limit):
    merged = merge_chunks(tuple(sizes), limit)
    for before, after in zip(sizes, merged, strict=True):
        assert sum(before) == sum(after)
        assert set(np.cumsum(after)) <= set(np.cumsum(before))
    assert np.prod([max(s) for s in merged]) <= max(limit, np.prod([max(s) for s in sizes]))


@pytest.mark.parametrize("dims", [("model", "time", "lat", "lon"), ("lon", "time", "lat", "model")])
def test_time_chunked_input_is_regrouped_through_a_store_that_is_then_removed(monkeypatch, tmp_path, dims):
    monkeypatch.setattr(chunks, "BLOCK_VALUES", 300)
    monkeypatch.setattr(chunks, "SPILL_VALUES", 1000)
    values = xr.DataArray(np.random.default_rng(0).normal(size=(3, 20, 9, 7)), dims=("model", "time", "lat", "lon"))
    lazy = values.transpose(*dims).chunk(model=1, time=1)
    with dask.config.set(temporary_directory=tmp_path):
        whole = chunks.whole_series({"forecast": lazy}, ["model", "time"])["forecast"]
    assert not any(tmp_path.iterdir())
    assert (whole.chunksizes["model"], whole.chunksizes["time"]) == ((3,), (20,))
    xr.testing.assert_identical(whole.compute(), values.transpose(*dims))
    assert any(tmp_path.iterdir())
    del whole
    gc.collect()
    assert not any(tmp_path.iterdir())
