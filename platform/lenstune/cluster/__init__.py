"""The only importer of Ray and Optuna."""

import gc
import logging
import os
import warnings

# Ray reads its switches when it is first imported, and the processes that it starts inherit them.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
# With reports off, a head still posts a notice that they are off. This leaves it nowhere to post.
os.environ["RAY_USAGE_STATS_REPORT_URL"] = ""
# Under `uv run`, Ray would upload the current directory and build a new environment for it.
os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
os.environ.setdefault("RAY_DATA_LOG_LEVEL", "CRITICAL")
if not os.environ.get("RAY_ADDRESS"):
    # Despite its name, this is what keeps Ray's listeners on loopback, on Linux too.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
# At Ray's default of 15, any other busy program on the machine starves the trials.
os.environ.setdefault("RAY_worker_niceness", "0")

if "RAY_RAYLET_PID" in os.environ:
    # This is a worker, which imports this package first. At Python's default, it would spend a
    # sixth of its start searching the modules of torch for garbage.
    gc.set_threshold(10_000)

# In a notebook, importing Ray asks for ipywidgets, which nothing here uses.
logging.getLogger("ray.widgets.util").setLevel(logging.WARNING)
warnings.filterwarnings("ignore", "IProgress not found")
