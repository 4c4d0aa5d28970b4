"""How the package refuses, and how it tells what it assumed."""

import importlib
import logging
from collections.abc import Iterable
from typing import Any

LISTED = 12


class Error(ValueError):
    """Bad data, a bad argument, or a file that this release cannot read."""

    __module__ = "halograph"


def notice(text: str) -> None:
    logging.getLogger("halograph").warning("halograph: %s", text)


def require(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f"{purpose} needs {error.name}: pip install {error.name}") from error


def listing(names: Iterable[object]) -> str:
    shown = [repr(name) for name in names]
    return ", ".join(shown[:LISTED]) + (", ..." if len(shown) > LISTED else "") or "none"
