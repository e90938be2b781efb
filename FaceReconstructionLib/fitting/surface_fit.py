"""A surface model fitted to a new surface."""

from dataclasses import dataclass

import numpy as np

from ..geometry.closest import closest_points
from ..geometry.cloud import Cloud
from ..geometry.landmarks import Landmarks
from ..geometry.procrustes import procrustes
from ..geometry.surface import Surface
from ..geometry.vectors import Array, at_most
from ..models.shape_model import ShapeModel
from ..models.surface_model import SurfaceModel
from ..progress import Progress, silent
from ..registration.correspondence import Specimen, matched_points
from ..registration.loop import Fit, Stage, fit_model
from ..registration.matching import CloudSource
from ..registration.pose_search import PoseSearch, any_rotation, braincase_centres
from .placement import supported
from .quality import Quality, Verdict

# The search and the stages are set for things the size of a head, so other anatomy is scaled to that.
_HEAD_RADII_MM = (45.0, 110.0)
_STAGES = (Stage(20, 20, 4), Stage(10, 8, 4), Stage(6, 3, 4), Stage(4, 1, 4))
_MAX_SD = 3.0


@dataclass(frozen=True, eq=False)
class SurfaceFit:
    surface: Surface  # the model's mesh, on the target
    scores: Array  # in SD
    mean_distance: float
    verdict: Verdict


def fit_surface(
    model: SurfaceModel, target: Surface, landmarks: Landmarks | None = None, progress: Progress = silent
) -> SurfaceFit:
    """Fit within 3 SD of each mode. The pose comes from `landmarks` on the target, or else from a search."""
    radius = np.sqrt(model.shape.mean.var(axis=0).sum())
    scale = (
        float(np.clip(radius, *_HEAD_RADII_MM) / radius) if radius > _HEAD_RADII_MM[0] else 80 / float(radius)
    )
    shape = ShapeModel(model.shape.mean * scale, model.shape.basis * scale)
    mean = Surface(shape.mean, model.triangles)
    cloud = _wound_like(mean, target.moved_to(target.vertices * scale)).sample(100_000).thinned(1.5)

    progress(0.1, "Finding the pose")
    if landmarks is None:
        searches = (PoseSearch(mean.sample(30_000), centres) for centres in (_centroid, braincase_centres))
        poses = [pose for search in searches for pose in search(cloud, any_rotation(), 2)]
    else:
        points = matched_points(
            Specimen("The target", target, landmarks), Specimen("the model", mean, model.landmarks)
        )
        placed = np.isfinite(points[:, 0])
        poses = [procrustes(scale * model.landmarks.points[placed], scale * points[placed])]

    progress(0.5, "Fitting the model")
    source = CloudSource(at_most(4000, len(shape.mean)), cloud, cloud.thinned(6.0))
    fits = [fit_model(shape, model.triangles, Fit.at(shape, pose), [source], _STAGES) for pose in poses]
    supports = [
        supported(mean.moved_to(fit.vertices).cloud[source.vertices], cloud, 3.0).mean() for fit in fits
    ]
    best = fits[int(np.argmax(supports))]
    scores = np.clip(best.coefficients, -_MAX_SD, _MAX_SD)
    surface = mean.moved_to(best.pose(shape.instance(scores)) / scale)
    distance = float(closest_points(target, surface.vertices[source.vertices]).distances.mean())
    verdict = Verdict.of(
        [
            (max(supports) < 0.3, Quality.FAILED, "The model does not match this surface."),
            (
                0.3 <= max(supports) < 0.6,
                Quality.CHECK,
                "Much of the fit is off the surface; landmarks may help.",
            ),
            (bool((scores != best.coefficients).any()), Quality.GOOD, "Some modes were held at 3 SD."),
        ]
    )
    return SurfaceFit(surface, scores, distance, verdict)


def _centroid(cloud: Cloud, count: int) -> Array:
    return cloud.points.mean(axis=0, keepdims=True)


def _wound_like(reference: Surface, surface: Surface) -> Surface:
    alike = reference.enclosed_volume * surface.enclosed_volume >= 0
    return surface if alike else Surface(surface.vertices, surface.triangles[:, ::-1])
