#!/usr/bin/env python
"""ray job submit jobs/adapt.py [-- --target STAMPS], with the options of `platform tune`."""

from lenstune.cli.running import run_job
from lenstune.cli.tune import tune

if __name__ == "__main__":
    run_job(tune, "adapt")
