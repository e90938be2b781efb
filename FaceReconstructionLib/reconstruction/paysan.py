"""Paysan's three-term energy: agree with the skull, have the stated attributes, be a likely face."""

from collections.abc import Sequence

import numpy as np

from ..geometry.vectors import Array
from ..models.attributes import AttributeRegressor
from ..models.link import Link


class FaceEnergy:
    """Each term is in units of its own cross-validated error, which sets the paper's free weights."""

    def __init__(
        self, link: Link, skull: Array, stated: Sequence[tuple[AttributeRegressor, float]] = ()
    ) -> None:
        self._map = link.whitener @ link.face_to_skull
        self._skull = link.whitener @ (skull - link.skull_offset)
        self._stated = stated

    def __call__(self, face: Array) -> tuple[float, Array]:
        """The energy of face coefficients, and its gradient."""
        misfit = self._map @ face - self._skull
        energy, gradient = misfit @ misfit + face @ face, 2 * (misfit @ self._map + face)
        for regressor, wanted in self._stated:
            value, slope = regressor.value_and_gradient(face)
            energy += ((value - wanted) / regressor.error) ** 2
            gradient += 2 * (value - wanted) / regressor.error**2 * slope
        return float(energy), gradient

    def minimum(self) -> Array:
        precision = self._map.T @ self._map + np.eye(self._map.shape[1])
        start = np.linalg.solve(precision, self._skull @ self._map)
        if not self._stated:
            return start
        from scipy.optimize import minimize

        # In these variables the two quadratic terms are round, so conjugate gradients needs few steps.
        rounding = np.linalg.cholesky(np.linalg.inv(precision))

        def energy(step: Array) -> tuple[float, Array]:
            value, gradient = self(start + rounding @ step)
            return value, gradient @ rounding

        return start + rounding @ minimize(energy, np.zeros(len(start)), jac=True, method="CG").x
