"""Users' own classes, named by import path."""

import inspect
import re
from collections.abc import Collection
from importlib import import_module

from lenstune.errors import UserError, suggestion

__all__ = ["check_name", "is_import_path", "load_subclass"]

_NAME = r"[^\W\d]\w*"
_IMPORT_PATH = re.compile(rf"{_NAME}(\.{_NAME})*:{_NAME}")


def is_import_path(text: str) -> bool:
    """Whether `text` has the form `package.module:Class`. Nothing is imported."""
    return _IMPORT_PATH.fullmatch(text) is not None


def check_name(kind: str, built_in: Collection[str], name: str) -> str:
    """A validator for the name of a built-in `kind`, or an import path. Nothing is imported."""
    if name not in built_in and not is_import_path(name):
        raise ValueError(
            f"there is no {kind} {name}. {suggestion(name, built_in)} "
            "Name your own as package.module:Class."
        )
    return name


def load_subclass[T](path: str, base: type[T]) -> type[T]:
    """The class at `package.module:Class`. This imports the module, and so runs its code.

    A path may come from a model's card, so anything but a subclass of `base` is refused uncalled.
    """
    if not is_import_path(path):
        raise UserError(f"{path} is not an import path. Write it as package.module:Class.")
    module_name, name = path.split(":")
    if "__main__" in module_name.split("."):
        raise UserError(f"{path}: put the class in a module of its own, which workers can import.")
    try:
        module = import_module(module_name)
    except Exception as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing and f"{module_name}.".startswith(f"{missing}."):
            raise UserError(
                f"{path}: there is no module {missing}. Install it, or add its folder to "
                "PYTHONPATH, on every machine that trains or scores."
            ) from error
        raise UserError(
            f"{path}: importing {module_name} raised {type(error).__name__}: {error}"
        ) from error

    subclasses = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, base) and value is not base
    }
    if name not in subclasses:
        if name in vars(module):
            raise UserError(f"{path} is not a subclass of {base.__module__}.{base.__name__}.")
        raise UserError(f"{path}: {module_name} has no {name}. {suggestion(name, subclasses)}")
    found = subclasses[name]
    if inspect.isabstract(found):
        lacking = ", ".join(sorted(getattr(found, "__abstractmethods__", ())))
        raise UserError(f"{path} does not define {lacking}.")
    return found
