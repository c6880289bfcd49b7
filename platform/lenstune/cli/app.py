"""The `platform` command."""

from lenstune.cli.running import new_app, run

__all__ = ["main"]

app = new_app("Search surveys for gravitational lenses.")


def main() -> None:
    run(app)
