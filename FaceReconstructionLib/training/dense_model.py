"""A dense surface model from surfaces in correspondence (Hutton, Buxton and Hammond 2001)."""

import numpy as np

from ..errors import FaceReconstructionError
from ..geometry.landmarks import Landmarks
from ..geometry.procrustes import align_all, procrustes
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..models.shape_model import ShapeModel
from ..models.surface_model import SurfaceModel
from ..registration.correspondence import Correspondence

_VARIANCE_KEPT = 0.98


def learn_surface_model(matched: Correspondence) -> tuple[SurfaceModel, Array]:
    """The model of what every specimen covers, with size kept, and each specimen's scores in SD."""
    template = matched.template.surface
    triangles = template.triangles[np.logical_and.reduce(matched.covered)[template.triangles].all(axis=1)]
    if not len(triangles):
        raise FaceReconstructionError("No part of the template is covered by every subject.")
    kept = np.unique(triangles)
    shapes = align_all(matched.shapes[:, kept], template.vertices[kept])
    full = ShapeModel.from_shapes(shapes)
    variances = full.variances
    if variances.sum() < 1e-12 * shapes.var() * shapes.size:
        raise FaceReconstructionError("All the subjects have the same shape, so there is nothing to model.")
    shape = full.truncate(int(np.searchsorted(np.cumsum(variances), _VARIANCE_KEPT * variances.sum())) + 1)
    poses = (procrustes(own[kept], aligned) for own, aligned in zip(matched.shapes, shapes, strict=True))
    points = np.nanmean([pose(own) for pose, own in zip(poses, matched.landmarks, strict=True)], axis=0)
    model = SurfaceModel(
        shape=ShapeModel(shape.mean.astype(np.float32), shape.basis.astype(np.float32)),
        triangles=Surface(template.vertices, triangles).compacted().triangles.astype(np.int32),
        landmarks=Landmarks(matched.template.landmarks.names, points),
        total_variance=float(variances.sum()),
        subject_count=len(shapes),
    )
    return model, np.stack([shape.coefficients(aligned, 0) for aligned in shapes])
