"""`facerecon reconstruct`: a face from a skull."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from ..errors import InputError, naming
from ..fitting.bone_points import surface_points
from ..fitting.bone_source import bone_in_volume, checked_mesh
from ..fitting.quality import Verdict, judge_skull
from ..fitting.skull_fit import SkullEvidence, fit_skull, skull_evidence
from ..geometry.procrustes import Pose
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..io.meshes import MESH_SUFFIXES, read_surface, write_ply
from ..io.output import check_destination, result_folder
from ..io.volumes import has_defaced_segments, read_segment_names, read_volume
from ..models.attributes import Attributes
from ..models.head_model import HeadModel
from ..progress import Progress, portion, silent
from ..reconstruction.predictor import FacePredictor, attribute_warnings
from ..reports.page import Page
from ..reports.pages import add_reconstruction
from .results import ModelLike, PathLike, load_model, write_summary

_FILES = "face.ply", "skull.ply"


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """A predicted face and the completed skull under it, in the RAS millimetres of the input."""

    model: HeadModel
    bone: Surface  # as given
    pose: Pose  # from the head's own right, anterior and superior
    predictor: FacePredictor
    attributes: Attributes
    evidence: SkullEvidence
    notes: tuple[str, ...]

    def with_attributes(self, attributes: Attributes) -> "Reconstruction":
        """The face for other attributes, without fitting the skull again."""
        return replace(self, attributes=attributes)

    @cached_property
    def vertices(self) -> Array:
        return self.predictor(self.attributes)

    @property
    def face(self) -> Surface:
        return self.model.prior.anatomy.skin_surface(self.vertices)

    @property
    def skull(self) -> Surface:
        return self.model.prior.anatomy.skull_surface(self.vertices)

    @property
    def verdict(self) -> Verdict:
        return judge_skull(self.evidence).noting(
            [*self.notes, *attribute_warnings(self.model, self.attributes)]
        )

    def add_to(self, page: Page) -> None:
        add_reconstruction(
            page, self.bone, self.model.prior.anatomy, self.vertices, self.pose, self.attributes
        )

    def save(self, out: PathLike) -> None:
        page = Page("A face predicted from a skull", self.verdict)
        self.add_to(page)
        with result_folder(Path(out)) as folder:
            for name, surface in zip(_FILES, (self.face, self.skull), strict=True):
                write_ply(folder / name, surface)
            write_summary(
                folder, self.verdict, page, stated=asdict(self.attributes), evidence=asdict(self.evidence)
            )


def reconstruct(
    skull: Surface | Volume | PathLike,
    out: PathLike | None = None,
    *,
    sex: str | None = None,
    age: float | None = None,
    weight: float | None = None,
    height: float | None = None,
    labels: Sequence[int] = (),
    model: ModelLike = None,
    progress: Progress = silent,
) -> Reconstruction:
    """Predict a face from a skull mesh in any pose, a label map or a CT, and save it if `out` is given.

    Age is in years, weight in kg and height in cm. `labels` says which values of a label map are bone.
    """
    attributes = Attributes(sex, age, weight, height)
    source = None if isinstance(skull, Surface | Volume) else Path(skull)
    if out is not None:
        check_destination(Path(out), _FILES, [source] if source else [])
    progress(0.0, "Reading the skull")
    given, names = (skull, {}) if isinstance(skull, Surface | Volume) else _read(Path(skull))
    head_model = load_model(model)
    prior = head_model.prior
    with naming(source):
        if given.defaced:
            raise InputError(
                "This skull is from a scan whose face was removed to protect the person, so no face is "
                "predicted."
            )
        if isinstance(given, Surface) and labels:
            raise InputError("Labels were given, but this is a mesh and not a label map.")
        bone, notes = (
            (given, []) if isinstance(given, Surface) else bone_in_volume(prior, given, labels, names)
        )
        points = surface_points(checked_mesh(bone))
        fitted = fit_skull(prior, points, portion(progress, 0.2, 0.8))
    predictor, evidence = FacePredictor(head_model, fitted.vertices), skull_evidence(prior, points, fitted)
    result = Reconstruction(head_model, bone, fitted.pose, predictor, attributes, evidence, tuple(notes))
    if out is not None:
        progress(0.8, "Writing the results")
        result.save(out)
    progress(1.0, "Done")
    return result


def _read(path: Path) -> tuple[Surface | Volume, dict[int, str]]:
    if path.suffix.lower() in MESH_SUFFIXES:
        return read_surface(path), {}
    return replace(read_volume(path), defaced=has_defaced_segments(path)), read_segment_names(path)
