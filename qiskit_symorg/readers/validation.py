"""Settings from files, checked against pydantic models, with errors in the file's own terms."""

import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from qiskit_symorg.core.errors import InputError, suggest

Settings = TypeVar("Settings", bound=BaseModel)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("It should be a number")
    return value


Whole = Annotated[int, BeforeValidator(_not_boolean)]
Real = Annotated[float, BeforeValidator(_not_boolean)]


def validated(model: type[Settings], data: Any, source: str | Path) -> Settings:
    """Build `model` from `data`. Keys may be in any letter case, with - or _; unknown ones are refused."""
    try:
        return model.model_validate(_respelled(model, data, source, model, ()))
    except ValidationError as error:
        problems: dict[tuple[int | str, ...], str] = {}
        for problem in error.errors():
            place = _place(model, problem["loc"])
            key = ".".join(map(str, place)) or "the file"
            if problem["type"] == "missing":
                problems.setdefault(place, f"{key} is missing. Add it.")
            else:
                reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "It should")
                reason = "It should be a table of keys" if problem["type"] == "model_type" else reason
                problems.setdefault(place, f"{key} is {problem['input']!r:.80}. {reason.rstrip('.')}.")
        raise InputError(f"{source}: " + " ".join(list(problems.values())[:5])) from None


def _folded(key: str) -> str:
    return key.strip().casefold().replace("-", "_").replace(" ", "_")


def _inner_model(annotation: Any) -> type[BaseModel] | None:
    """The model within `M`, `M | None` or `list[M]`."""
    if typing.get_origin(annotation) is None:
        return annotation if isinstance(annotation, type) and issubclass(annotation, BaseModel) else None
    if typing.get_origin(annotation) is dict:
        return None
    return next(filter(None, map(_inner_model, typing.get_args(annotation))), None)


def _fields(model: type[BaseModel]) -> dict[str, type[BaseModel] | None]:
    return {field.alias or name: _inner_model(field.annotation) for name, field in model.model_fields.items()}


def _place(model: type[BaseModel] | None, location: tuple[int | str, ...]) -> tuple[int | str, ...]:
    """The keys in an error's location, without the names that pydantic gives to a union's members."""
    if not location:
        return ()
    first, rest = location[0], location[1:]
    if isinstance(first, int):
        return (first, *_place(model, rest))
    if model is None or first not in _fields(model):
        return ()
    return (first, *_place(_fields(model)[first], rest))


def _homes(model: type[BaseModel], key: str, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The tables that have `key`."""
    for name, inner in _fields(model).items():
        if _folded(name) == key:
            yield path
        if inner is not None and name not in path:
            yield from _homes(inner, key, (*path, name))


def _respelled(
    model: type[BaseModel] | None, data: Any, source: str | Path, root: type[BaseModel], path: tuple[str, ...]
) -> Any:
    if model is not None and isinstance(data, list):
        return [_respelled(model, item, source, root, path) for item in data]
    if model is None or not isinstance(data, dict):
        return data
    fields = _fields(model)
    spellings = {_folded(name): name for name in fields}
    where = f" in [{'.'.join(path)}]" if path else ""
    result = {}
    for key, value in data.items():
        name = spellings.get(_folded(str(key)))
        if name is None:
            home = next(_homes(root, _folded(str(key))), None)
            if home is None:
                advice = suggest(str(key), fields)
            else:
                advice = (
                    f"It belongs under [{'.'.join(home)}]." if home else "It belongs above the first table."
                )
            raise InputError(f"{source}: unknown key {key!r}{where}. {advice}")
        if name in result:
            raise InputError(f"{source}: {name!r} is given twice{where}. Keep one.")
        result[name] = _respelled(fields[name], value, source, root, (*path, name))
    return result
