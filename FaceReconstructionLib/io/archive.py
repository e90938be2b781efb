"""Nested dataclasses as a zip of plain arrays and JSON. Nothing is ever pickled."""

import json
import zipfile
from dataclasses import Field, fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import IO, Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from .output import replacing

T = TypeVar("T")
_CONTENTS = "contents.json"


def write_archive(
    path: Path, value: Any, header: dict[str, Any] | None = None, compress: bool = True
) -> None:
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:

        def member(name: str) -> zipfile.ZipInfo:
            info = zipfile.ZipInfo(name)  # undated, so that the same contents give the same bytes
            info.compress_type = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
            return info

        def stored(item: Any, name: str) -> Any:
            if isinstance(item, np.ndarray):
                with archive.open(member(f"{name}.npy"), "w", force_zip64=item.nbytes > 2**30) as file:
                    np.lib.format.write_array(file, item, allow_pickle=False)
                return {"array": f"{name}.npy"}
            if is_dataclass(item):
                return {_key(f): stored(getattr(item, f.name), f"{name}/{_key(f)}") for f in fields(item)}
            if isinstance(item, dict):
                return {
                    key: stored(entry, f"{name}/{index}") for index, (key, entry) in enumerate(item.items())
                }
            if isinstance(item, tuple):
                return [stored(entry, f"{name}/{index}") for index, entry in enumerate(item)]
            return item

        contents = {**(header or {}), "value": stored(value, "arrays")}
        archive.writestr(member(_CONTENTS), json.dumps(contents, indent=1))


def read_header(path: Path | IO[bytes]) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(_CONTENTS))


def read_archive(path: Path | IO[bytes], kind: type[T]) -> T:
    """The value as a `kind`. Types come from the code's annotations, never from the file."""
    with zipfile.ZipFile(path) as archive:

        def restored(item: Any, hint: Any) -> Any:
            if get_origin(hint) in (UnionType, Union):
                return None if item is None else restored(item, get_args(hint)[0])
            if isinstance(hint, type) and is_dataclass(hint):
                hints = get_type_hints(hint)
                return hint(
                    **{
                        f.name: restored(item[_key(f)], hints[f.name])
                        for f in fields(hint)
                        if _key(f) in item
                    }
                )
            if get_origin(hint) is tuple:
                return tuple(restored(entry, get_args(hint)[0]) for entry in item)
            if get_origin(hint) is dict:
                return {key: restored(entry, get_args(hint)[1]) for key, entry in item.items()}
            if isinstance(item, dict) and hint is not Any:
                with archive.open(item["array"]) as file:
                    return np.lib.format.read_array(file, allow_pickle=False)
            return item

        return restored(json.loads(archive.read(_CONTENTS))["value"], kind)


def _key(field: Field[Any]) -> str:
    """A field that was renamed keeps its name in the file, so that the format stays the same."""
    return field.metadata.get("stored_as", field.name)
