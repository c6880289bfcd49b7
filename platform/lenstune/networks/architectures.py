"""The networks that a card or a search can name."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated

from pydantic import AfterValidator

from lenstune.errors import UserError
from lenstune.networks.enn import empty_enn
from lenstune.networks.equivariant import d2, d4
from lenstune.networks.log_polar import log_polar
from lenstune.networks.network import Network
from lenstune.networks.plain import plain
from lenstune.networks.polar import polar, wide_polar
from lenstune.networks.resnet import resnet18
from lenstune.networks.steerable import enn
from lenstune.plugins import check_name, load_subclass

__all__ = ["ARCHITECTURES", "Architecture", "Builder", "builder"]

Builder = Callable[[int, int, int], Network]  # of bands, classes and width

ARCHITECTURES: dict[str, Builder] = {
    "plain": plain,
    "d2": d2,
    "d4": d4,
    "polar": polar,
    "wide-polar": wide_polar,
    "log-polar": log_polar,
    "resnet18": resnet18,
    "enn": enn,
}
_FOR_LOADING = ARCHITECTURES | {"enn": empty_enn}


# Reading a card imports nothing; building its network does.
Architecture = Annotated[str, AfterValidator(partial(check_name, "network", ARCHITECTURES))]


def builder(name: str, for_loading: bool = False) -> Builder:
    """What builds a built-in network, or the user's subclass of `Network` at an import path.

    A network built `for_loading` is of no use until it has its saved weights, and needs no e2cnn.
    """
    if name in ARCHITECTURES:
        return (_FOR_LOADING if for_loading else ARCHITECTURES)[name]
    plugin: Callable[..., Network] = load_subclass(name, Network)
    signature = inspect.signature(plugin)
    try:
        signature.bind(bands=1, classes=2, width=1)
    except TypeError:
        raise UserError(f"{name} needs an __init__(self, bands, classes, width).") from None
    # Scoring and adaptation call the two parts, and would silently skip anything between them.
    if getattr(plugin, "forward", None) is not Network.forward:
        raise UserError(f"{name} defines its own forward. Move that code into its encoder.")
    return lambda bands, classes, width: plugin(bands=bands, classes=classes, width=width)
