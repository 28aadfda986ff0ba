"""Settings from files, checked against pydantic models, with errors in the file's own terms."""

import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from qiskit_symorg.core.errors import InputError, suggest

Settings = TypeVar("Settings", bound=BaseModel)

_PLAINER = {
    "model_type": "It should be a table of keys",
    "list_type": "It should be a list, with its entries in [square brackets] and commas between",
    "float_parsing": "It should be a plain number such as 0.01 or 20e3, with no unit or %",
}
"""For those of pydantic's kinds of error whose own message does not say what to write."""


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("It should be a number")
    return value


Whole = Annotated[int, BeforeValidator(_not_boolean)]
Real = Annotated[float, BeforeValidator(_not_boolean)]


def validated(model: type[Settings], data: Any, source: str | Path) -> Settings:
    """Build `model` from `data`. Keys may be in any letter case, with - or _; unknown ones are refused."""
    tables = dict(_tables(model, ""))
    try:
        return model.model_validate(_respelled(data, tables, "", source))
    except ValidationError as error:
        problems: dict[str, str] = {}
        for problem in error.errors():
            key = _dotted_key(problem["loc"], tables) or "the file"
            if problem["type"] == "missing":
                problems.setdefault(key, f"{key} is missing. Add it.")
            elif problem["type"] == "value_error" and f".{key}" in tables:  # about a table as a whole
                problems.setdefault(key, f"in [{key}]: {problem['msg'].removeprefix('Value error, ')}.")
            else:
                reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "It should")
                reason = _PLAINER.get(problem["type"], reason)
                problems.setdefault(key, f"{key} is {problem['input']!r:.80}. {reason.rstrip('.')}.")
        raise InputError(f"{source}: " + " ".join(list(problems.values())[:5])) from None


def _tables(annotation: Any, table: str) -> Iterator[tuple[str, list[str]]]:
    """The keys of each table by its dotted name, such as ".device". The top level is ""."""
    if typing.get_origin(annotation) not in (None, dict):
        for argument in typing.get_args(annotation):
            yield from _tables(argument, table)
    elif fields := getattr(annotation, "model_fields", None):
        keys = {field.alias or name: field.annotation for name, field in fields.items()}
        yield table, list(keys)
        for key, inner in keys.items():
            yield from _tables(inner, f"{table}.{key}")


def _folded(key: Any) -> str:
    return str(key).strip().casefold().replace("-", "_").replace(" ", "_")


def _dotted_key(location: tuple[int | str, ...], tables: dict[str, list[str]]) -> str:
    """The keys in an error's location, without the names that pydantic gives to a union's members."""
    table, parts = "", []
    for part in location:
        if isinstance(part, str):
            if part not in tables.get(table, ()):
                break
            table += f".{part}"
        parts.append(str(part))
    return ".".join(parts)


def _respelled(data: Any, tables: dict[str, list[str]], table: str, source: str | Path) -> Any:
    if table in tables and isinstance(data, list):
        return [_respelled(item, tables, table, source) for item in data]
    if table not in tables or not isinstance(data, dict):
        return data
    spellings = {_folded(name): name for name in tables[table]}
    where = f" in [{table[1:]}]" if table else ""
    result = {}
    for key, value in data.items():
        if (name := spellings.get(_folded(key))) is None:
            advice = suggest(str(key), tables[table])
            if homes := [home[1:] for home, keys in tables.items() if _folded(key) in map(_folded, keys)]:
                advice = (
                    f"It belongs under [{homes[0]}]." if homes[0] else "It belongs above the first table."
                )
            raise InputError(f"{source}: unknown key {key!r}{where}. {advice}")
        if name in result:
            raise InputError(f"{source}: {name!r} is given twice{where}. Keep one.")
        result[name] = _respelled(value, tables, f"{table}.{name}", source)
    return result
