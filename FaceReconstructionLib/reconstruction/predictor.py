"""Faces for one fitted skull."""

from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from ..fitting.layers import with_skin_outside
from ..fitting.skull.completion import SkullFit
from ..geometry.vectors import Array
from ..models.head.attributes import Attributes
from ..models.head.link import to_model_frame
from ..models.head.model import HeadModel
from ..models.head.tissue_depths import PUBLISHED_DEPTHS
from ..models.shape_model import Matches
from .clearance import Clearance
from .methods import DEFAULT_METHOD, METHODS, PredictorInput, check_method
from .paysan import FaceEnergy
from .stated import regressor_of, usable, usual_value, with_attributes

BAND_SDS = 1.645
"""So many SDs either way hold nine tenths of the true surface."""
_UNMODELLED_MM = 1.0  # what a new face has outside the model's span
_BONE_VARIANCE = 50.0  # large, since neighbouring vertices tell the same
_SLIM_AND_HEAVY = (0.8, 1.25)  # of the weight that is usual for a skull; three faces so spaced miss least


class Build(StrEnum):
    SLIM = "slim"
    AVERAGE = "average"
    HEAVY = "heavy"


class FacePredictor:
    """Holds what depends on the skull alone, so that new attributes need no new fit."""

    def __init__(
        self,
        model: HeadModel,
        skull: Array,
        method: str = DEFAULT_METHOD,
        inferred: Array | None = None,
        depths: Mapping[str, float] = PUBLISHED_DEPTHS,
    ) -> None:
        """`skull` has the model's skull vertices in any pose, and `inferred` those that were guessed."""
        check_method(method)
        prior = model.prior
        self.model, self.method, self.skull, self.depths = model, method, skull, depths
        self.inferred = np.zeros(len(skull), bool) if inferred is None else inferred
        head = np.vstack([prior.shape.mean[prior.anatomy.skin], skull])
        self.pose = to_model_frame(prior, head).inverse()
        self._case = PredictorInput(model, self.pose.inverse()(head), depths)

    @classmethod
    def of(
        cls,
        model: HeadModel,
        fitted: SkullFit,
        method: str = DEFAULT_METHOD,
        depths: Mapping[str, float] = PUBLISHED_DEPTHS,
    ) -> "FacePredictor":
        skull = fitted.fit.vertices[model.prior.anatomy.skull]
        return cls(model, skull, method, fitted.record.inferred, depths)

    def __call__(self, attributes: Attributes, seed: int | None = None) -> Array:
        """The whole head, in the skull's pose. With a seed its face is one of the plausible ones."""
        change, spread = self._given(attributes)
        if seed is not None:
            change = change + spread @ np.random.default_rng(seed).standard_normal(spread.shape[1:]).clip(
                -2.5, 2.5
            )
        skin = self._skin
        if change.any():
            modes = self.model.prior.shape.marginal(self.model.prior.anatomy.skin)
            skin = self._clearance(skin + (modes.instance(change) - modes.mean))
        return np.vstack([self.pose(skin), self.skull])

    def uncertainty(self, attributes: Attributes) -> Array:
        """At each vertex of the skin, the SD of the error along the normal, in mm."""
        prior = self.model.prior
        normals = prior.anatomy.skin_surface(self._skin).normals.astype(np.float32)
        along = (normals[:, None] @ prior.shape.basis[prior.anatomy.skin])[:, 0]
        spread = self._given(attributes)[1].astype(np.float32)
        return np.sqrt(np.square(along @ spread).sum(axis=1) + _UNMODELLED_MM**2)

    def builds(self, attributes: Attributes) -> dict[Build, Attributes]:
        """A slim, an average and a heavy person with this skull. None if weight is stated or unlearnt."""
        weight = regressor_of(self.model, "weight")
        if weight is None or attributes.weight is not None:
            return {}
        face = with_attributes(self.model, self._scores, usable(self.model, attributes)[0])[0]
        usual = usual_value(weight, face)
        slim, heavy = np.clip(np.round(usual * np.array(_SLIM_AND_HEAVY)), weight.low, weight.high).tolist()
        return {
            Build.SLIM: replace(attributes, weight=slim),
            Build.AVERAGE: attributes,
            Build.HEAVY: replace(attributes, weight=heavy),
        }

    def _given(self, attributes: Attributes) -> tuple[Array, Array]:
        """In the joint model's coefficients: how the attributes move the face, and what stays uncertain."""
        link, stated = self.model.link, usable(self.model, attributes)[0]
        face, spread = with_attributes(self.model, self._scores, stated)
        change = face - self._scores
        if self.method == "paysan" and stated:
            told, untold = (FaceEnergy(link, self._skull_scores, known).minimum() for known in (stated, ()))
            change = told - untold
        return link.face.mixing @ change, np.hstack([link.face.mixing @ spread, self._for_missing_bone])

    @cached_property
    def _skin(self) -> Array:
        anatomy = self.model.prior.anatomy
        head = np.vstack([METHODS[self.method](self._case), self._case.head[anatomy.skull]])
        return with_skin_outside(anatomy, head)[anatomy.skin]

    @cached_property
    def _head(self) -> Array:
        return np.vstack([self._skin, self._case.head[self.model.prior.anatomy.skull]])

    @cached_property
    def _scores(self) -> Array:
        return self.model.link.face.coefficients(self.model.prior, self._head[None])[0]

    @cached_property
    def _skull_scores(self) -> Array:
        return self._case.skull_scores()

    @cached_property
    def _clearance(self) -> Clearance:
        return Clearance(self.model.prior.anatomy, self._head)

    @cached_property
    def _for_missing_bone(self) -> Array:
        """How much less the joint model knows of a head from the bone that was seen than from all of it."""
        prior, mean = self.model.prior, self.model.prior.mean_cloud
        everywhere = prior.spread(prior.on_skull, 8.0)

        def covariance(seen: Array) -> Array:
            matches = Matches(seen, mean.points[seen], mean.normals[seen], np.full(len(seen), _BONE_VARIANCE))
            return np.linalg.inv(prior.shape.infer(matches)[1])

        seen = everywhere[~self.inferred[everywhere - prior.anatomy.skull.start]]
        values, vectors = np.linalg.eigh(covariance(seen) - covariance(everywhere))
        # The symmetric root, since the signs of eigenvectors would make a seed's face depend on rounding.
        return (vectors * np.sqrt(values.clip(0))) @ vectors.T
