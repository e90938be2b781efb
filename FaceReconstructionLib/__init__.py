"""Skull and skin from a head scan, and a face from a skull."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import Cancelled, FaceReconstructionError, InputError, PackageError
    from .geometry.landmarks import Landmarks, Origin
    from .geometry.record import Record
    from .geometry.specimen import Specimen
    from .geometry.surface import Surface
    from .geometry.volume import Volume
    from .io.mesh_folder import MeshFolder
    from .io.meshes.marks import has_marks
    from .io.meshes.reading import read_surface, read_texture
    from .io.meshes.writing import write_surface
    from .io.tables.depths import read_depths
    from .io.volumes.files import read_volume
    from .io.volumes.segmentations import Segment
    from .models.head.attributes import Attributes
    from .models.surface_model import SurfaceModel
    from .morphometrics.study import Study
    from .progress import Progress
    from .reports.pictures.landmark_guide import LandmarkGuide
    from .segmentation.labels import printable_bone
    from .segmentation.measurements import Measurement
    from .segmentation.segments import Segments
    from .verdict import Verdict
    from .workflows.measure import measure_labels
    from .workflows.reconstruct import Reconstruction
    from .workflows.results.batch import CaseResult, read_cases
    from .workflows.results.fit_outputs import FitOutputs
    from .workflows.results.summary import model_file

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
    "Origin": "geometry.landmarks",
    "Record": "geometry.record",
    "Segment": "io.volumes.segmentations",
    "Segments": "segmentation.segments",
    "FitOutputs": "workflows.results.fit_outputs",
    "Measurement": "segmentation.measurements",
    "CaseResult": "workflows.results.batch",
    "Reconstruction": "workflows.reconstruct",
    "read_cases": "workflows.results.batch",
    "measure_labels": "workflows.measure",
    "printable_bone": "segmentation.labels",
    "model_file": "workflows.results.summary",
    "has_marks": "io.meshes.marks",
    "read_depths": "io.tables.depths",
    "read_texture": "io.meshes.reading",
    "read_surface": "io.meshes.reading",
    "write_surface": "io.meshes.writing",
    "read_volume": "io.volumes.files",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
