#!/usr/bin/env python
"""ray job submit jobs/generate_mocks.py -- substructure --count 30000 --output /data/mocks"""

from lenstune.cli.mocks import app
from lenstune.cli.running import run

if __name__ == "__main__":
    run(app)
