"""Turning what users type into checked values, with errors that name the fix."""

import difflib
import json
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

# Far past any real use, so that a slip of the finger fails at once and not after a day.
MAX_EPOCHS = 10_000
MAX_CLASSES = 100_000
MAX_RUNS = 10_000
MAX_WORKERS = 256


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


_number = BeforeValidator(_not_a_flag)
Count = Annotated[int, Field(ge=0), _number]
PositiveCount = Annotated[int, Field(ge=1), _number]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), _number]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False), _number]
Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False), _number]
Ratio = Annotated[float, Field(ge=1, allow_inf_nan=False), _number]


Workers = Annotated[PositiveCount, Field(le=MAX_WORKERS)]


def check_run_count(count: int) -> None:
    if count > MAX_RUNS:
        raise ValueError(f"This asks for more runs than the limit of {MAX_RUNS:,} in one call.")


def added(default: Any) -> Any:
    """A setting that came after runs were stored. At its default it stays out of their keys, and retires none."""
    return Field(default, exclude_if=lambda value: value == default)


def unknown(kind: str, name: object, known: Iterable[str]) -> ValueError:
    """The error for a name that is not among the known ones, with the nearest as a suggestion."""
    names = sorted(known)
    close = difflib.get_close_matches(str(name).lower(), names, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    listed = ", ".join(names[:30]) + (", …" if len(names) > 30 else "")
    return ValueError(f"Unknown {kind} {name!r}.{guess} Choose from: {listed}.")


def explain(name: object, value: object, error: ValidationError) -> ValueError:
    reason = error.errors()[0]["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
    return ValueError(f"{name} cannot be {value!r}: {reason}.")


def checked(name: str, value: object, kind: Any) -> Any:
    """`value` as the type `kind`: "3" becomes 3 and "false" becomes False."""
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise explain(name, value, error) from None


def as_scalar(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip().strip("'\"")
    return None if text.lower() in ("", "none", "null") else text


def as_options(value: Any) -> dict[str, Any]:
    """`lr=0.1,epochs=2`, JSON or a mapping."""
    if not isinstance(value, str):
        return checked("options", value or {}, dict[str, Any])
    try:
        if value.lstrip().startswith("{"):
            return json.loads(value)
        pairs = (item.split("=") for item in value.split(",") if as_scalar(item))
        return {name.strip(): as_scalar(item) for name, item in pairs}
    except ValueError:
        raise ValueError(f"options cannot be {value!r}. Write them as lr=0.1,epochs=2.") from None


def root_cause(error: BaseException) -> str:
    """What lies at the bottom of a library's layers of errors, such as a refused certificate."""
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return str(error) or type(error).__name__
