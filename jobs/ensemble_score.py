#!/usr/bin/env python
"""ray job submit jobs/ensemble_score.py -- CATALOGUE --images PATH --output FILE [OPTIONS]"""

from lenstune.cli.ensemble_score import ensemble_score
from lenstune.cli.running import run_job

if __name__ == "__main__":
    run_job(ensemble_score)
