"""`python -m lenstune.cluster.head FOLDER OPTION...`: `ray start --head` with no cloud look-ups.

Ray's API server asks three clouds' metadata servers where it runs, unless it finds a
`ray_bootstrap_config.yaml` in its home. That one process gets FOLDER as its home, with such a
file. Jobs and workers keep the user's own.
"""

import os
import site
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ray._private import services
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray.scripts.scripts import start

from lenstune.variables import variable

__all__ = ["main"]


def main(home: str, *options: str) -> None:
    ensure_token_if_auth_enabled(create_token_if_missing=True)
    Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
    # The API server must still find these two in the real home.
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())
    if not os.environ.get("RAY_AUTH_TOKEN"):
        os.environ.setdefault("RAY_AUTH_TOKEN_PATH", str(Path.home() / ".ray" / "auth_token"))

    start_api_server = services.start_api_server

    def start_in_own_home(*arguments: Any, **keywords: Any) -> Any:
        with variable("HOME", home):
            return start_api_server(*arguments, **keywords)

    with (
        patch.object(services, "start_api_server", start_in_own_home),
        # Nothing here uses Ray Client, and no option turns its server off.
        patch("ray._private.node.Node.start_ray_client_server"),
    ):
        start(["--head", "--block", *options])


if __name__ == "__main__":
    main(*sys.argv[1:])
