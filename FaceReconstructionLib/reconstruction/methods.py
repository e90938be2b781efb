"""The predictors. Each takes a head in the model's frame, reads only its skull, and gives the skin."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from ..errors import InputError
from ..geometry.cloud import search_tree
from ..geometry.vectors import Array
from ..models.head.model import HeadModel
from ..models.head.tissue_depths import PUBLISHED_DEPTHS, Pegs
from ..models.shape_model import Matches
from ..registration.freeform import blend_matrix
from .paysan import FaceEnergy
from .teeth import toothlessness

DEFAULT_METHOD = "blend"
_THIN_TISSUE_MM = 14.0


@dataclass(frozen=True, eq=False)
class PredictorInput:
    model: HeadModel
    head: Array
    depths: Mapping[str, float] = field(default_factory=lambda: PUBLISHED_DEPTHS)

    def skull_scores(self) -> Array:
        return self.model.link.skull.coefficients(self.model.prior, self.head[None])[0]

    def head_with(self, face_scores: Array) -> Array:
        return self.model.prior.shape.instance(self.model.link.face.mixing @ face_scores)

    def skin_of(self, head: Array) -> Array:
        return head[self.model.prior.anatomy.skin]

    def following_bone(self, expected: Array, thin: float) -> Array:
        """The skin of `expected`, moved as this skull differs from its, where tissue is `thin` mm or less."""
        prior = self.model.prior
        bone = prior.spread(prior.on_skull, 6.0)
        under, skin = prior.shape.mean[bone], self.skin_of(prior.shape.mean)
        shares = np.exp(-np.square(search_tree(under).query(skin)[0] / thin))
        return self.skin_of(expected) + shares[:, None] * (
            blend_matrix(under, skin, 24) @ (self.head - expected)[bone]
        )


def _blend(case: PredictorInput) -> Array:
    link = case.model.link
    face = link.blend(case.skull_scores())
    if link.toothless is not None:
        face = face + toothlessness(case.model.prior, case.head) * link.toothless
    return case.following_bone(case.head_with(face), _THIN_TISSUE_MM)


def _paysan(case: PredictorInput) -> Array:
    return case.skin_of(case.head_with(FaceEnergy(case.model.link, case.skull_scores()).minimum()))


def _canonical(case: PredictorInput) -> Array:
    return case.skin_of(case.head_with(case.model.link.canonical(case.skull_scores())))


def _joint(case: PredictorInput) -> Array:
    """Berar et al. 2005."""
    prior = case.model.prior
    bone = prior.spread(prior.on_skull, 8.0)
    return case.skin_of(
        prior.shape.instance(prior.shape.infer(Matches.of_points(bone, case.head[bone], 100.0))[0])
    )


def _markers(case: PredictorInput) -> Array:
    """The likeliest face through the tips of the pegs (Claes et al. 2006)."""
    prior = case.model.prior
    pegs = Pegs.of(prior, case.depths)
    matches = Matches.of_points(pegs.skin, pegs.tips(case.head), 1.0)
    loose = np.square(1.5 + 0.2 * pegs.depths).repeat(3)
    matches = Matches(matches.vertices, matches.targets, matches.directions, loose)
    return case.skin_of(prior.shape.instance(prior.shape.infer(matches)[0]))


def _dense_depths(case: PredictorInput) -> Array:
    return case.following_bone(case.model.prior.shape.mean, np.inf)


METHODS: dict[str, Callable[[PredictorInput], Array]] = {
    DEFAULT_METHOD: _blend,
    "paysan": _paysan,
    "joint": _joint,
    "cca": _canonical,
    "markers": _markers,
    "dense-depths": _dense_depths,
}


def check_method(name: str, known: Mapping[str, object] = METHODS) -> None:
    if name not in known:
        raise InputError(f"The method must be one of {', '.join(known)}, but is {name!r}.")
