#!/usr/bin/env python
"""ray job submit jobs/finetune.py -- ENSEMBLE OPTIONS, as for `platform finetune`."""

from lenstune.cli.finetune import finetune
from lenstune.cli.running import run_job

if __name__ == "__main__":
    run_job(finetune)
