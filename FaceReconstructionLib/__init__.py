"""Skull and skin from a head scan, and a face from a skull."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import Cancelled, FaceReconstructionError, InputError
    from .fitting.quality import Verdict
    from .geometry.landmarks import Landmarks
    from .geometry.surface import Surface
    from .geometry.volume import Volume

__version__ = "0.1.0"

# Imported on first use, so that `facerecon --help` and Slicer's start-up load nothing heavy.
_HOMES = {
    "fit": "workflows.fitting",
    "measure": "workflows.measuring",
    "reconstruct": "workflows.reconstructing",
    "skull": "workflows.skull_predicting",
    "batch": "workflows.batching",
    "convert": "workflows.converting",
    "build": "workflows.building",
    "landmark": "workflows.landmarking",
    "apply": "workflows.applying",
    "read_study": "workflows.study_files",
    "save_study": "workflows.study_files",
    "fit_surface": "fitting.surface_fit",
    "Specimen": "geometry.specimen",
    "read_surface_model": "io.model_file",
    "demo": "workflows.demonstrating",
    "train": "workflows.training",
    "evaluate": "workflows.evaluating",
    "info": "workflows.describing",
    "load_model": "workflows.results",
    "Verdict": "fitting.quality",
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
