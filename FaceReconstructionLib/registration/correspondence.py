"""Dense correspondence from a few landmarks (Hutton, Buxton and Hammond 2001)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..geometry.closest import closest_points
from ..geometry.landmarks import Landmarks
from ..geometry.procrustes import procrustes
from ..geometry.spline import ThinPlateSpline
from ..geometry.surface import Surface
from ..geometry.vectors import Array, length
from ..progress import Progress, silent

_MIN_LANDMARKS = 4
_TRIM_MM = 20.0
_FACE_LANDMARK_RADIUS_MM = 45.0  # root mean square, of the nine points for which 20 mm was chosen


@dataclass(frozen=True, eq=False)
class Specimen:
    name: str
    surface: Surface
    landmarks: Landmarks


@dataclass(frozen=True, eq=False)
class Correspondence:
    template: Specimen
    shapes: Array  # (s, n, 3): the template's vertices on each specimen, in that specimen's frame
    covered: Array  # (s, n) bool: where the specimen has surface near the template's vertex
    landmarks: Array  # (s, l, 3) in the template's order, NaN where missing
    warnings: tuple[str, ...]


def correspond(
    specimens: Sequence[Specimen], template: str | None = None, progress: Progress = silent
) -> Correspondence:
    """Without a named template, the specimen whose landmarks are nearest the mean serves."""
    names = [specimen.name for specimen in specimens]
    if template is not None and template not in names:
        raise InputError(f"The template {template} is not one of the subjects.")
    fullest = max(specimens, key=lambda specimen: specimen.landmarks.placed.sum())
    fullest = Specimen(fullest.name, fullest.surface, fullest.landmarks.only_placed())
    marks = np.stack(
        [matched_points(specimen, specimens[names.index(fullest.name)]) for specimen in specimens]
    )
    mean, misfits = _mean_landmarks(marks, fullest.landmarks.points)
    radius = np.sqrt(mean.var(axis=0).sum())
    limit = _TRIM_MM * min(1.0, radius / _FACE_LANDMARK_RADIUS_MM)
    warnings = []
    for specimen, points in zip(specimens, marks, strict=True):
        own = Landmarks(fullest.landmarks.names, points)
        _check_on_surface(specimen, own.only_placed(), limit / 2)
        if not own.placed.all():
            warnings.append(
                f"{specimen.name} was warped without {', '.join(np.array(own.names)[~own.placed])}."
            )

    def warped(index: int) -> Surface:
        placed, surface = np.isfinite(marks[index, :, 0]), specimens[index].surface
        return surface.moved_to(ThinPlateSpline(marks[index, placed], mean[placed])(surface.vertices))

    chosen = int(np.argmin(misfits)) if template is None else names.index(template)
    base, shapes, covered = warped(chosen).vertices, [], []
    for index, specimen in enumerate(specimens):
        progress(index / len(specimens), f"Matching {specimen.name}")
        nearest = closest_points(warped(index), base)
        # The same place in the same triangle of the original is the exact inverse of the warp.
        shapes.append(nearest.interpolate(specimen.surface.vertices))
        covered.append(nearest.distances <= limit)
    base_specimen = Specimen(
        names[chosen], specimens[chosen].surface, Landmarks(fullest.landmarks.names, marks[chosen])
    )
    return Correspondence(base_specimen, np.stack(shapes), np.stack(covered), marks, tuple(warnings))


def matched_points(specimen: Specimen, reference: Specimen) -> Array:
    """The specimen's point for each placed one of the reference: by name or, sharing none, by order."""
    own, wanted = specimen.landmarks, reference.landmarks
    named = all(len(set(marks.names)) == len(marks.names) for marks in (own, wanted))
    if named and set(own.names) & set(wanted.names):
        points = np.array([own[name] if name in own.names else [np.nan] * 3 for name in wanted.names])
    elif len(own.names) == len(wanted.names):
        points = own.points
    else:
        raise InputError(
            f"{specimen.name} has {len(own.names)} landmarks and {reference.name} has {len(wanted.names)}, "
            "and their names do not say which is which."
        )
    points = points[wanted.placed]
    placed = points[np.isfinite(points[:, 0])]
    if (
        len(placed) < _MIN_LANDMARKS
        or np.linalg.matrix_rank(placed - placed.mean(axis=0), 1e-3 * placed.std()) < 3
    ):
        raise InputError(
            f"{specimen.name} needs at least {_MIN_LANDMARKS} shared landmarks that are not in one plane."
        )
    if len(np.unique(placed, axis=0)) < len(placed):
        raise InputError(f"Two landmarks of {specimen.name} are at the same place.")
    return points


def _mean_landmarks(marks: Array, start: Array) -> tuple[Array, Array]:
    """The generalized Procrustes mean despite missing points, and how far each specimen lies from it."""
    mean, placed = start, np.isfinite(marks[..., 0])
    for _ in range(4):
        aligned = np.stack(
            [procrustes(own[has], mean[has])(own) for own, has in zip(marks, placed, strict=True)]
        )
        mean = np.nanmean(aligned, axis=0)
    return mean, np.nanmean(length(aligned - mean), axis=1)


def _check_on_surface(specimen: Specimen, landmarks: Landmarks, limit: float) -> None:
    gaps = closest_points(specimen.surface, landmarks.points).distances
    if gaps.max() > limit:
        raise InputError(
            f"Landmark {landmarks.names[gaps.argmax()]} of {specimen.name} is {gaps.max():.1f} mm "
            "off its surface. Check that both are in the same frame and unit."
        )
