"""Which point of a nearly symmetric shape lies opposite which."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import orth

from ...errors import InputError
from ...geometry.closest import facing_points
from ...geometry.meshing.smoothing import smoothed
from ...geometry.procrustes import procrustes
from ...geometry.relabelling import mirror_partners
from ...geometry.surface import Surface
from ...geometry.vectors import Array, dot, length, unit
from ...models.shape_model import rigid_modes
from .icp import Registrar

_MOST_LOPSIDED = 0.025  # of the radius; one face or skull is within 0.02, and a mean far less
_LEAST_PAIRED = 0.6  # of the vertices; a mirror image that overlaps less is not of the same thing
_FLIP = np.array([-1, 1, 1], np.float32)


class Mirror:
    def __init__(self, mean: Surface) -> None:
        self._mean, count = mean, len(mean.vertices)
        if len(mean.triangles):
            image = mean.moved_to(mean.vertices * _FLIP).inside_out()
            found = Registrar(mean, np.zeros((0, 3)))(image, np.zeros((0, 3)))
            opposite = facing_points(image, mean.moved_to(found.vertices).cloud, 0.003 * mean.radius)
            self._carry, self._paired = opposite.interpolation(), found.covered
            if self._paired.mean() > _LEAST_PAIRED:
                lopsidedness = length(self.symmetric(mean.vertices) - mean.vertices)[self._paired].mean()
                if lopsidedness < _MOST_LOPSIDED * mean.radius:
                    return
        elif (partners := mirror_partners(mean.vertices)) is not None:
            self._carry = sparse.csr_array((np.ones(count), partners, np.arange(count + 1)))
            self._paired = np.ones(count, bool)
            return
        raise InputError("Left and right cannot be compared, since the mean shape has no plane of symmetry.")

    def symmetric(self, shape: Array) -> Array:
        """The mean of a shape and its mirror image (Klingenberg et al. 2002). Unpaired vertices stay."""
        image = self._carry @ shape * _FLIP
        image = procrustes(image[self._paired], shape[self._paired])(image)
        return np.where(self._paired[:, None], (shape + image) / 2, shape).astype(shape.dtype)

    def asymmetry(self, shape: Array) -> Array:
        """From `symmetric` to a shape posed like the mean: (n, 3), or (n, 1) along a mesh's normals."""
        offsets = shape - self.symmetric(shape)
        if not len(self._mean.triangles):
            return offsets
        outward = self._one_sided(dot(offsets, self._mean.normals) - self._sag / 2)
        # Partners slide a little along the surface, and that tilts the image. The normals alone tell truly.
        return (outward - self._motions @ (outward @ self._motions)).astype(shape.dtype)[:, None]

    @property
    def resolution(self) -> float:
        """The root mean square `asymmetry`, in mm, that the two sides' unlike triangles could give."""
        if not len(self._mean.triangles):
            return 0.0
        return float(np.sqrt(np.mean(self._one_sided(self._sag / 2) ** 2)))

    def _one_sided(self, outward: Array) -> Array:
        """One side stands out as far as the other falls short. What both share is an error of the pairing."""
        return (outward - self._carry @ outward) / 2 * self._paired

    @cached_property
    def _motions(self) -> Array:
        """Orthonormal columns: what moving the whole shape does along the normals."""
        vertices = self._mean.vertices
        along = np.einsum("nik,ni->nk", rigid_modes(vertices, vertices.mean(axis=0)), self._mean.normals)
        return orth(along * self._paired[:, None])

    @cached_property
    def _sag(self) -> Array:
        """How far the flat triangle opposite each vertex lies inside the true, curved surface."""
        # Rough normals would take the mean's own noise for curvature.
        vertices, normals = self._mean.vertices, unit(smoothed(self._mean, self._mean.normals, 2))
        return (self._carry @ dot(vertices, normals) - dot(self._carry @ vertices, self._carry @ normals)) / 2
