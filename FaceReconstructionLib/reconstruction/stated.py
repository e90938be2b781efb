"""What a user states of a person, as the model can use it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..geometry.vectors import Array
from ..models.head.attributes import USUAL, AttributeRegressor, Attributes, described
from ..models.head.link import to_model_frame
from ..models.head.model import HeadModel

_DOUBT = 1.5  # a regressor misreads the skull too, which no change of soft tissue should make up for


@dataclass(frozen=True)
class Stated:
    regressor: AttributeRegressor
    value: float
    variance: float  # of the regressor's error, and of the value within its range


def usable(model: HeadModel, attributes: Attributes) -> tuple[list[Stated], list[str]]:
    """Each value held within what the model knows, and a warning for each that was not used as it stood."""
    regressors = {regressor.name.casefold(): regressor for regressor in model.regressors}
    stated, warnings = [], []
    for name, value in attributes.stated().items():
        known = regressors.get(name.casefold())
        if known is None and name not in USUAL:
            raise InputError(f"The model has no attribute {name}. It has: {', '.join(regressors) or 'none'}.")
        if known is None:
            warnings.append(f"The model was trained without {name}, so the stated {name} has no effect.")
            continue
        given = known.numbers(value)
        held = given.clip(known.low, known.high)
        if (held != given).any():
            warnings.append(
                f"The model knows the {name} from {described(name, (known.low, known.high))}, "
                f"so the nearest of those was used in place of {described('', given)}."
            )
        stated.append(
            Stated(known, float(held.mean()), (_DOUBT * known.error) ** 2 + float(np.ptp(held)) ** 2 / 12)
        )
    return stated, warnings


def assumed(model: HeadModel, attributes: Attributes) -> list[str]:
    """The attributes that the model knows and the user has not stated."""
    given = {name.casefold() for name in attributes.stated()}
    return [regressor.name for regressor in model.regressors if regressor.name.casefold() not in given]


def conditioned(face: Array, spread: Array, stated: Sequence[Stated]) -> tuple[Array, Array]:
    """Face coefficients `face + spread @ z`, given the attributes: their new mean and spread."""
    if not stated:
        return face, spread
    steps = np.zeros(spread.shape[1])
    noise = np.diag([one.variance for one in stated])
    for _ in range(3):  # Gauss-Newton: the regressors are nearly linear
        read = [one.regressor.value_and_gradient(face + spread @ steps) for one in stated]
        slopes = np.array([gradient for _, gradient in read]) @ spread
        misses = np.array([one.value - value for one, (value, _) in zip(stated, read, strict=True)])
        steps = slopes.T @ np.linalg.solve(slopes @ slopes.T + noise, misses + slopes @ steps)
    _, told, axes = np.linalg.svd(slopes / np.sqrt(np.diag(noise))[:, None], full_matrices=False)
    return face + spread @ steps, spread - (spread @ axes.T * (1 - 1 / np.hypot(1, told))) @ axes


def estimate_attributes(model: HeadModel, vertices: Array) -> Attributes:
    """What the regressors read from a fitted head."""
    head = to_model_frame(model.prior, vertices)(vertices)
    face = model.link.face.coefficients(model.prior, head[None])[0]
    return Attributes.of({regressor.name: regressor.read(face) for regressor in model.regressors})
