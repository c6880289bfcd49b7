"""Where an ensemble is: in a folder of the user's, or in the package under a name."""

from pathlib import Path

from lenstune.errors import UserError
from lenstune.storage.places import locate

__all__ = ["BUILT_IN", "CARD", "built_in_names", "ensemble_folder"]

CARD = "ensemble.json"
BUILT_IN = Path(__file__).with_name("built_in")


def built_in_names() -> list[str]:
    return sorted(card.parent.name for card in BUILT_IN.glob(f"*/{CARD}"))


def ensemble_folder(name: str | Path) -> Path:
    """A folder that holds an ensemble wins over the built-in one of its name."""
    folder = locate(name)
    if not (folder / CARD).is_file() and str(name) in built_in_names():
        return BUILT_IN / name
    if not folder.exists():
        raise UserError(
            f"{name} is not an ensemble: there is no such folder. "
            f"The built-in ensembles are: {', '.join(built_in_names())}."
        )
    return folder
