"""Faces for one fitted skull."""

import numpy as np

from ..fitting.layers import with_skin_outside
from ..geometry.cloud import search_tree
from ..geometry.vectors import Array
from ..models.attributes import UNITS, Attributes
from ..models.head_model import HeadModel
from ..models.link import to_model_frame
from ..registration.freeform import blend_matrix
from .paysan import FaceEnergy

_THIN_TISSUE_MM = 14.0


class FacePredictor:
    """Holds what depends on the skull alone, so that new attributes need no new fit."""

    def __init__(self, model: HeadModel, vertices: Array) -> None:
        """`vertices` is a whole head in any pose, of which only the skull is read."""
        prior = model.prior
        self._model, self._pose = model, to_model_frame(prior, vertices)
        self._head = self._pose(vertices)
        self._skull = model.link.skull.coefficients(prior, self._head[None])[0]
        mean = prior.shape.mean
        self._bone = prior.spread(prior.on_skull, 6.0)
        self._carry = blend_matrix(mean[self._bone], mean[prior.anatomy.skin], 24)
        depths = search_tree(mean[self._bone]).query(mean[prior.anatomy.skin])[0]
        self._following = np.exp(-np.square(depths / _THIN_TISSUE_MM))[:, None]

    def __call__(self, attributes: Attributes) -> Array:
        """The whole head, with the predicted skin over the given skull, in that skull's pose."""
        model, stated = self._model, attributes.numbers()
        wanted = [
            (r, float(np.clip(stated[r.name], r.low, r.high))) for r in model.regressors if r.name in stated
        ]
        face = FaceEnergy(model.link, self._skull, wanted).minimum()
        expected = model.prior.shape.instance(model.link.face.mixing @ face)
        # Where the tissue is thin, the skin follows what this skull has that the model did not expect.
        detail = self._following * (self._carry @ (self._head - expected)[self._bone])
        anatomy = model.prior.anatomy
        head = np.vstack([expected[anatomy.skin] + detail, self._head[anatomy.skull]])
        return self._pose.inverse()(with_skin_outside(anatomy, head))


def attribute_warnings(model: HeadModel, attributes: Attributes) -> list[str]:
    regressors, warnings = {regressor.name: regressor for regressor in model.regressors}, []
    for name, value in attributes.numbers().items():
        known = regressors.get(name)
        if known is None:
            warnings.append(f"The model was trained without {name}, so the stated {name} has no effect.")
        elif not known.low <= value <= known.high:
            warnings.append(
                f"The model knows {name}s from {known.low:g} to {known.high:g} {UNITS[name]}, "
                f"so the nearest of those was used in place of {value:g}."
            )
    return warnings


def estimate_attributes(model: HeadModel, vertices: Array) -> Attributes:
    """What the regressors read from a fitted head, within the range they were trained on."""
    head = to_model_frame(model.prior, vertices)(vertices)
    face = model.link.face.coefficients(model.prior, head[None])[0]
    values = {r.name: float(np.clip(r(face), r.low, r.high)) for r in model.regressors}
    sex = values.pop("sex", None)
    rounded = {name: round(value, 1) for name, value in values.items()}
    return Attributes(None if sex is None else "male" if sex > 0 else "female", **rounded)
