"""The skull under a fitted face."""

from collections.abc import Callable

import numpy as np

from ..fitting.layers import in_layers
from ..geometry.vectors import Array
from ..models.head.model import HeadModel
from ..registration.loop import Fit
from .methods import check_method


def _paysan(model: HeadModel, head: Array) -> Array:
    link = model.link
    scores = link.face_to_skull(link.face.coefficients(model.prior, head[None])[0])
    return model.prior.shape.instance(link.skull.mixing @ scores)


# The fit of the joint model has already put its likeliest skull under the skin.
SKULL_METHODS: dict[str, Callable[[HeadModel, Array], Array]] = {
    "joint": lambda _, head: head,
    "paysan": _paysan,
}


def skull_under(model: HeadModel, face: Fit, method: str = "joint") -> Array:
    """The whole head, in the face's pose."""
    check_method(method, SKULL_METHODS)
    head = np.where(model.prior.on_skull[:, None], SKULL_METHODS[method](model, face.shape), face.shape)
    return face.pose(in_layers(model.prior, head))
