"""The names that a scripted module may use, from the list made of a real Slicer, if that is at hand."""

import json
import os
from functools import cache
from pathlib import Path

API_FILE = Path(os.environ.get("FACERECON_DATA", "."), "..", "notes", "slicer-api.json")
API = json.loads(API_FILE.read_text(encoding="utf-8")) if API_FILE.is_file() else None


@cache
def members(class_name):
    """Properties (name: writable), signal signatures, and the other names of a class and its bases."""
    class_name = {"QVTKOpenGLNativeWidget": "QWidget"}.get(class_name, class_name)  # VTK's, so not listed
    entry = API["classes"].get(class_name) or API["qt_classes"][class_name]
    properties, signals, names = members(entry["base"]) if entry["base"] else ({}, set(), set())
    own = {name: v["writable"] if isinstance(v, dict) else v for name, v in entry["properties"].items()}
    listed = [name for key in ("slots", "invokables", "methods", "constants") for name in entry.get(key, [])]
    return properties | own, signals | set(entry["signals"]), names | {name.split("(")[0] for name in listed}


def is_listed(class_name, name):
    """Whether the real class has this property, method or signal signature. Without the list, all pass."""
    return API is None or any(name in kind for kind in members(class_name))
