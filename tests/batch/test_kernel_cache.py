"""The kernels' cache on a cluster: many tasks at once, and nowhere to write."""

import os
import subprocess
import sys

SCRIPT = """
from climbma.kernels.compiling import kernel

@kernel
def twice(x):
    return 2 * x

print(twice(21))
"""


def test_tasks_that_start_together_compile_once(tmp_path):
    (tmp_path / "task.py").write_text(SCRIPT)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    options = {"env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    tasks = [subprocess.Popen([sys.executable, tmp_path / "task.py"], **options) for _ in range(8)]
    replies = [task.communicate() for task in tasks]
    assert [out for out, _ in replies] == ["42\n"] * 8
    assert sum("Compiling" in err for _, err in replies) == 1


def test_with_nowhere_to_write_kernels_run_uncached_with_one_warning(tmp_path):
    # Root may write anywhere, but not inside a file: one stands in for each folder that numba would try.
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    (tmp_path / "task.py").write_text(SCRIPT + "\n@kernel\ndef half(x):\n    return x / 2\n\nprint(half(3))\n")
    environment = {"HOME": str(tmp_path / "home"), "PATH": os.environ["PATH"]}
    reply = subprocess.run([sys.executable, tmp_path / "task.py"], env=environment, capture_output=True, text=True)
    assert reply.stdout == "42\n1.5\n", reply.stderr
    assert reply.stderr.count("NUMBA_CACHE_DIR") == 1
