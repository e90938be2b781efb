"""A dense surface model from surfaces in correspondence (Hutton, Buxton and Hammond 2001)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import FaceReconstructionError, InputError
from ..geometry.landmarks import Landmarks
from ..geometry.meshing.smoothing import smoothed
from ..geometry.procrustes import generalised_procrustes
from ..geometry.surface import Surface
from ..geometry.vectors import Array, at_most, radius_of
from ..models.shape_model import ShapeModel
from ..models.surface_model import SurfaceModel, centroid_size
from ..progress import Progress, portion, silent
from ..registration.nonrigid.hutton import trim_distance
from ..registration.nonrigid.mirroring import Mirror
from .completion import Completer, onto, smooth_modes_for
from .correspondence import Correspondence, RegisteredSubject
from .statistics.curves import Curves, quality_curves
from .statistics.folds import folds, modes_for

_VARIANCE_KEPT = 0.98
_USUALLY_COVERED = 0.5  # of the subjects
_FEWEST_TRIANGLES = 4
_ISLAND = 0.05  # of the largest piece's triangles
_FEWEST_COVERED, _FEWEST_FILLING = 10, 4  # vertices to complete a subject from, and subjects to learn from
_SMALL_GAPS = 0.03  # of the vertices; the registration has bridged gaps this small well enough
_FILLING_SUBJECTS, _FILLING_MODES = 150, 40


@dataclass(frozen=True)
class ModelSettings:
    modes: int | None = None  # by default, those that hold 98% of the variance
    remove_size: bool = False
    smooth: bool = False
    symmetric: bool = False
    trim: float | None = (
        None  # Hutton's largest distance in mm, with 0 for the usual; None keeps what most cover
    )

    def __post_init__(self) -> None:
        if self.modes is not None and self.modes < 1:
            raise InputError(f"The number of modes must be at least 1, but is {self.modes}.")
        if self.trim is not None and not self.trim >= 0:
            raise InputError(f"The trimming distance must be positive, but is {self.trim:g}.")


@dataclass(frozen=True, eq=False)
class DenseModel:
    model: SurfaceModel
    kept: Array  # the template's vertices that the model has
    vertices: Array  # (s, kept, 3) in each subject's own frame, with its gaps filled
    landmarks: Array  # (s, l, 3), aligned on the mean
    axes: Array  # (3 kept, r): all principal axes, orthonormal
    coordinates: Array  # (s, r) along them
    curves: Curves
    novelty: Array  # (s,) mm that the model leaves of each when held out

    def aligned(self, row: int) -> Array:
        """One subject on the mean, as a new one would be put: not made symmetric, even if the model is."""
        return onto(self.vertices[row], self.model.shape.mean, self.model.keeps_size)(self.vertices[row])

    def displacements(self, rows: Array) -> Array:
        """The model's `displacements` of the subjects with these indices."""
        return np.array([self.model.displacements(self.aligned(row)).astype(np.float32) for row in rows])


def learn_surface_model(
    cohort: Correspondence,
    subjects: Sequence[RegisteredSubject],
    persons: Array,
    settings: ModelSettings,
    progress: Progress = silent,
) -> DenseModel:
    kept, triangles = _extent(cohort, subjects, settings.trim)
    reference, keeps_size = cohort.reference.vertices[kept], not settings.remove_size
    vertices = np.stack([one.registration.vertices[kept] for one in subjects])
    if cohort.has_meshes:
        covered = np.stack([one.registration.covered[kept] for one in subjects])
        _fill_gaps(vertices, covered, Surface(reference, triangles), persons, portion(progress, 0, 0.6))
    progress(0.6, "Finding the modes")
    shapes = vertices
    if settings.remove_size:
        sizes = np.array([centroid_size(shape) for shape in shapes])
        shapes = shapes * (sizes.mean() / sizes).astype(np.float32)[:, None, None]
    shapes = generalised_procrustes(shapes, reference)
    marks = np.stack(
        [
            onto(own, shape, keeps_size)(one.landmarks.points)
            for own, shape, one in zip(vertices, shapes, subjects, strict=True)
        ]
    )
    if settings.symmetric:
        mirror = Mirror(Surface(shapes.mean(axis=0), triangles))
        shapes = generalised_procrustes(np.stack([mirror.symmetric(shape) for shape in shapes]), reference)

    full = ShapeModel.from_shapes(shapes)
    variances, count = full.variances, len(kept)
    if variances.sum() < 1e-10 * count * radius_of(full.mean) ** 2:
        raise FaceReconstructionError("All the subjects have the same shape, so there is nothing to model.")
    full = full.truncate(int((variances > 1e-6 * variances[0]).sum()))
    variances = variances[: full.mode_count]
    axes = full.basis.reshape(3 * count, -1) / np.sqrt(variances).astype(np.float32)
    coordinates = ((shapes - full.mean).reshape(len(shapes), -1) @ axes).astype(float)
    shape = full.truncate(settings.modes or modes_for(variances, _VARIANCE_KEPT))
    progress(0.8, "Testing the model")
    curves, left = quality_curves(coordinates / np.sqrt(count), persons, shape.mode_count)
    some = left[at_most(200, len(left))].astype(np.float32) @ axes.T
    unexplained = np.sqrt(count * np.square(some).mean(axis=0).reshape(-1, 3).sum(axis=1))
    smooth = smooth_modes_for(shape.mean, unexplained) if settings.smooth else np.zeros((count, 3, 0))
    model = SurfaceModel(
        shape=shape.with_modes(smooth),
        triangles=triangles,
        landmarks=Landmarks(cohort.landmarks.names, marks.mean(axis=0)),
        total_variance=float(variances.sum()),
        subject_count=len(shapes),
        smooth_modes=smooth.shape[2],
        keeps_size=keeps_size,
        unexplained=unexplained,
    )
    return DenseModel(model, kept, vertices, marks, axes, coordinates, curves, np.linalg.norm(left, axis=1))


def _extent(
    cohort: Correspondence, subjects: Sequence[RegisteredSubject], trim: float | None
) -> tuple[Array, Array]:
    """The template's vertices that the model keeps, and its triangles."""
    template = cohort.reference
    if not cohort.has_meshes:
        return np.arange(len(template.vertices)), template.triangles
    if trim is None:
        share = np.mean([one.registration.covered for one in subjects], axis=0)
        wanted = smoothed(template, share, 2) >= _USUALLY_COVERED  # or its edge would fray
    else:
        largest = np.max([one.registration.distances for one in subjects], axis=0)
        wanted = largest <= (trim or trim_distance(template.radius))
    triangles = template.triangles[wanted[template.triangles].all(axis=1)]
    if len(triangles) < _FEWEST_TRIANGLES:
        raise FaceReconstructionError("The subjects have no part of the template in common.")
    if not wanted.all():
        triangles = _without_islands(Surface(template.vertices, triangles))
    return np.unique(triangles), Surface(template.vertices, triangles).compacted().triangles.astype(np.int32)


def _without_islands(surface: Surface) -> Array:
    """Its triangles, but for the scraps left by trimming. A small closed piece, such as a tooth, stays."""
    pieces = surface.pieces(surface.edges)
    own = pieces[surface.triangles[:, 0]]
    sizes = np.bincount(own)
    is_open = np.isin(own, pieces[surface.border_edges()[:, 0]])
    return surface.triangles[~is_open | (sizes[own] >= _ISLAND * sizes.max())]


def _fill_gaps(
    vertices: Array, covered: Array, reference: Surface, persons: Array, progress: Progress
) -> None:
    """In place, each from a model of other people. One's own guess in the model would only confirm itself."""
    shares = covered.mean(axis=1)
    lacking = (shares < 1 - _SMALL_GAPS) & (covered.sum(axis=1) > _FEWEST_COVERED)
    filled = 0
    for train, test in folds(persons, 8):
        fullest = np.flatnonzero(train)[np.argsort(-shares[train], kind="stable")][:_FILLING_SUBJECTS]
        if len(fullest) < _FEWEST_FILLING or not (test & lacking).any():
            continue
        full = ShapeModel.from_shapes(generalised_procrustes(vertices[fullest], reference.vertices))
        count = min(_FILLING_MODES, 2 * len(fullest) // 3)
        unexplained = np.sqrt(np.square(full.basis[..., count // 2 :]).sum(axis=(1, 2)))
        complete = Completer(full.truncate(count), reference.triangles, unexplained, keeps_size=True)
        for index in np.flatnonzero(test & lacking):
            filled += 1
            progress(filled / lacking.sum(), "Filling what the scans lack")
            vertices[index] = complete(vertices[index], covered[index], with_uncertainty=False)[0]
