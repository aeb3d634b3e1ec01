"""The solver's options, which the protocol declares and the C++ client checks."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from warmsolve import _native
from warmsolve._errors import InvalidInputError

OptionValue: TypeAlias = str | float | bool | np.number[Any] | np.bool_ | None


class Option(NamedTuple):
    help: str
    accepts: str
    default: str


OPTIONS: Mapping[str, Option] = {name.replace("-", "_"): Option(*rest) for name, *rest in _native.options()}


def option_texts(options: Mapping[str, object]) -> list[tuple[str, str]]:
    """None leaves an option unset. An unknown name goes through whatever its value, to be refused."""
    return [
        (name, str(value).lower() if isinstance(value, bool | np.bool_) else str(value))
        for name, value in options.items()
        if value is not None or name not in OPTIONS
    ]


def refuse_orientation(options: Mapping[str, object]) -> None:
    if options.get("transpose") or options.get("adjoint"):
        raise InvalidInputError("a LinearOperator takes neither transpose nor adjoint: use its .T or .H")
