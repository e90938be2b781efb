"""Which point of a nearly symmetric shape lies opposite which."""

import numpy as np
from scipy import sparse

from ...errors import InputError
from ...geometry.closest import facing_points
from ...geometry.procrustes import procrustes
from ...geometry.relabelling import mirror_partners
from ...geometry.surface import Surface
from ...geometry.vectors import Array, length
from .icp import Registrar

_MOST_LOPSIDED = 0.025  # of the radius; one face or skull is within 0.02, and a mean far less
_LEAST_PAIRED = 0.6  # of the vertices; a mirror image that overlaps less is not of the same thing
_FLIP = np.array([-1, 1, 1], np.float32)


class Mirror:
    def __init__(self, mean: Surface) -> None:
        count = len(mean.vertices)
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
        raise InputError("A symmetric model was asked for, but the mean shape has no plane of symmetry.")

    def symmetric(self, shape: Array) -> Array:
        """The mean of a shape and its mirror image (Klingenberg et al. 2002). Unpaired vertices stay."""
        image = self._carry @ shape * _FLIP
        image = procrustes(image[self._paired], shape[self._paired])(image)
        return np.where(self._paired[:, None], (shape + image) / 2, shape).astype(shape.dtype)
