import gc
from pathlib import Path

import pytest
from hypothesis import settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
gc.set_threshold(100_000)  # a worker holds millions of numba's objects, which each full collection goes through


@pytest.fixture(scope="module", autouse=True)
def earlier_objects_frozen():
    """Runs collect garbage to keep within their memory, and need not go through all that earlier tests have left."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and R's reference results, which lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the folder ../shared, with real data and R's reference results")
    return SHARED
