"""What a user states of a person, as the model can use it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from ..errors import InputError
from ..geometry.vectors import Array
from ..models.head.attributes import USUAL, AttributeRegressor, Attributes, described
from ..models.head.link import to_model_frame
from ..models.head.model import HeadModel

_DOUBT = 1.5  # a regressor misreads the skull too, which no change of soft tissue should make up for
_TWO_VALUED_DOUBT = 0.75  # enough for a face to read as the stated sex on a skull that suggests the other
_SKULLS_DOUBT = 0.2  # the SD of an age that a skull suggests, as a share of the model's range of ages
_STEPS_IN_A_RANGE = 15
# Over CTs left out of training, the weight read from the true face rises by so much for each kilogram
# that is read from the predicted one.
_WEIGHT_TOLD_BY_BONE = 0.75


@dataclass(frozen=True)
class Stated:
    regressor: AttributeRegressor
    value: float
    variance: float  # of the regressor's error, and of the value within its range
    span: float = 0.0  # of that range, about `value`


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
        span = float(np.ptp(held))
        stated.append(Stated(known, float(held.mean()), (_DOUBT * known.error) ** 2 + span**2 / 12, span))
    return stated, warnings


def regressor_of(model: HeadModel, name: str) -> AttributeRegressor | None:
    return {regressor.name: regressor for regressor in model.regressors}.get(name)


def assumed(model: HeadModel, attributes: Attributes) -> list[str]:
    """The attributes that the model knows and the user has not stated."""
    given = {name.casefold() for name in attributes.stated()}
    return [regressor.name for regressor in model.regressors if regressor.name.casefold() not in given]


def usual_value(regressor: AttributeRegressor, face: Array) -> float:
    """What is usual for the skull from which these face coefficients were predicted."""
    share = _WEIGHT_TOLD_BY_BONE if regressor.name == "weight" else 1.0
    return regressor.median + share * (regressor(face) - regressor.median)


def with_attributes(model: HeadModel, face: Array, stated: Sequence[Stated]) -> tuple[Array, Array]:
    """Predicted face coefficients once the attributes are known, and their spread."""
    moved = _with_effects(model, face, stated)
    if any(effect.name == "weight" for effect in model.link.effects):
        # Its effect has put the weight in place, where it is only held while the others act.
        stated = [
            replace(one, value=one.regressor(moved)) if one.regressor.name == "weight" else one
            for one in stated
        ]
    return _conditioned(moved, model.link.residual, stated)


def _with_effects(model: HeadModel, face: Array, stated: Sequence[Stated]) -> Array:
    """Face coefficients, moved from the usual weight and age to those that are stated.

    A predicted face shows what is usual for its skull, so what the bone has told is not counted twice.
    """
    given, moved = {one.regressor.name: one for one in stated}, face
    maleness = _maleness(model, face, given)
    for effect in model.link.effects:
        if one := given.get(effect.name):
            usual = usual_value(one.regressor, face)
            values, shares = _likely_values(one, usual)
            moved = moved + np.append(shares, -1) @ effect.at(np.append(values, usual), maleness)
    return moved


def _maleness(model: HeadModel, face: Array, given: Mapping[str, Stated]) -> float:
    sex = regressor_of(model, "sex")
    if sex is None:
        return 0.5
    return float(np.interp(given["sex"].value if "sex" in given else sex(face), [-1, 1], [0, 1]))


def _likely_values(stated: Stated, usual: float) -> tuple[Array, Array]:
    """Values across a stated range, and their probabilities for a skull that suggests `usual`."""
    values = stated.value + stated.span * np.linspace(-0.5, 0.5, _STEPS_IN_A_RANGE)
    spread = _SKULLS_DOUBT * (stated.regressor.high - stated.regressor.low)
    return values, softmax(-np.square((values - usual) / spread) / 2)


def _conditioned(face: Array, spread: Array, stated: Sequence[Stated]) -> tuple[Array, Array]:
    """Face coefficients `face + spread @ z`, given the attributes: their new mean and spread."""
    if not stated:
        return face, spread
    steps = np.zeros(spread.shape[1])
    noise = np.diag([_noise_of(one) for one in stated])
    for _ in range(3):  # Gauss-Newton: the regressors are nearly linear
        read = [one.regressor.value_and_gradient(face + spread @ steps) for one in stated]
        slopes = np.array([gradient for _, gradient in read]) @ spread
        misses = np.array([one.value - value for one, (value, _) in zip(stated, read, strict=True)])
        steps = slopes.T @ np.linalg.solve(slopes @ slopes.T + noise, misses + slopes @ steps)
    _, told, axes = np.linalg.svd(slopes / np.sqrt(np.diag(noise))[:, None], full_matrices=False)
    return face + spread @ steps, spread - (spread @ axes.T * (1 - 1 / np.hypot(1, told))) @ axes


def _noise_of(stated: Stated) -> float:
    """One of two values, such as a sex, is held to more firmly: the face must be seen to have it."""
    return (_TWO_VALUED_DOUBT * stated.regressor.error) ** 2 if stated.regressor.labels else stated.variance


def estimate_attributes(model: HeadModel, vertices: Array) -> Attributes:
    """What the regressors read from a fitted head."""
    head = to_model_frame(model.prior, vertices)(vertices)
    face = model.link.face.coefficients(model.prior, head[None])[0]
    return Attributes.of({regressor.name: regressor.read(face) for regressor in model.regressors})
