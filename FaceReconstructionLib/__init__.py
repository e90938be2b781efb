"""Skull and skin from a head scan, and a face from a skull."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `facerecon --help` and Slicer's start-up load nothing heavy.
_HOMES = {
    "fit": "workflows.fitting",
    "reconstruct": "workflows.reconstructing",
    "demo": "workflows.demonstrating",
    "train": "workflows.training",
    "evaluate": "workflows.evaluating",
    "info": "workflows.describing",
    "load_model": "workflows.results",
    "Attributes": "models.attributes",
    "ShapeModel": "models.shape_model",
    "Surface": "geometry.surface",
    "Volume": "geometry.volume",
    "Landmarks": "geometry.landmarks",
    "FaceReconstructionError": "errors",
    "InputError": "errors",
    "Cancelled": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
