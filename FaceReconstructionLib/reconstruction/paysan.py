"""Paysan's three-term energy: agree with the skull, have the stated attributes, be a likely face."""

from collections.abc import Sequence

from ..geometry.vectors import Array
from ..models.head.link import Link
from .stated import Stated


class FaceEnergy:
    """Each attribute is in units of its own error, which evens out their ranges and sets the paper's λ1."""

    def __init__(self, link: Link, skull: Array, stated: Sequence[Stated] = ()) -> None:
        self._link, self._skull, self._stated = link, skull, stated

    def __call__(self, face: Array) -> tuple[float, Array]:
        """The energy of face coefficients, and its gradient."""
        link = self._link
        misfit = link.face_to_skull(face) - self._skull
        sd_scale, slope = face @ face, 2 * face
        for one in self._stated:
            value, gradient = one.regressor.value_and_gradient(face)
            sd_scale += (value - one.value) ** 2 / one.variance
            slope = slope + 2 * (value - one.value) / one.variance * gradient
        energy = misfit @ misfit + link.regularisation * sd_scale
        return float(energy), 2 * misfit @ link.face_to_skull.matrix + link.regularisation * slope

    def minimum(self) -> Array:
        """By conjugate gradients, from the face that the reverse ridge map gives."""
        from scipy.optimize import minimize

        start = self._link.skull_to_face(self._skull).astype(float)
        return minimize(self, start, jac=True, method="CG", options={"gtol": 1e-4}).x
