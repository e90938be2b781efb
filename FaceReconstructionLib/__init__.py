"""Skull and skin from a head scan, and a face from a skull."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import Cancelled, FaceReconstructionError, InputError, PackageError
    from .geometry.landmarks import Landmarks
    from .geometry.surface import Surface
    from .geometry.volume import Volume
    from .io.mesh_folder import MeshFolder
    from .models.surface_model import SurfaceModel
    from .morphometrics.study import Study
    from .progress import Progress
    from .reports.pictures.landmark_guide import LandmarkGuide
    from .verdict import Verdict

__version__ = "0.1.0"

# Imported on first use, so that `facerecon --help` and Slicer's start-up load nothing heavy.
_HOMES = {
    "fit": "workflows.fit",
    "measure": "workflows.measure",
    "reconstruct": "workflows.reconstruct",
    "skull": "workflows.skull",
    "batch": "workflows.batch",
    "convert": "workflows.convert",
    "build": "workflows.build",
    "landmark": "workflows.landmark",
    "apply": "workflows.apply",
    "read_study": "workflows.results.study",
    "save_study": "workflows.results.study",
    "fit_surface": "morphometrics.surface_fit",
    "Specimen": "geometry.specimen",
    "read_surface_model": "io.models.files",
    "demo": "workflows.demo",
    "train": "workflows.train",
    "evaluate": "workflows.evaluate",
    "info": "workflows.info",
    "load_model": "workflows.results.summary",
    "Verdict": "verdict",
    "Attributes": "models.head.attributes",
    "ShapeModel": "models.shape_model",
    "Surface": "geometry.surface",
    "Volume": "geometry.volume",
    "Landmarks": "geometry.landmarks",
    "FaceReconstructionError": "errors",
    "InputError": "errors",
    "Cancelled": "errors",
    "PackageError": "errors",
    "Progress": "progress",
    "Study": "morphometrics.study",
    "SurfaceModel": "models.surface_model",
    "write_study": "workflows.results.study",
    "write_surface_model": "io.models.files",
    "study_chart": "reports.pictures.charts",
    "heat_colours": "reports.pictures.shape_views",
    "heat_limit": "reports.pictures.shape_views",
    "landmark_protocol": "landmarking.protocols",
    "check_landmarks": "landmarking.checks",
    "LandmarkGuide": "reports.pictures.landmark_guide",
    "MeshFolder": "io.mesh_folder",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
