"""From fitted heads to a head model: shapes, the link between skull and face, and attributes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..geometry.vectors import Array
from ..models.head.link import to_model_frame
from ..models.head.model import HeadModel
from ..models.head.prior import HeadPrior
from .people import Kind, People, Person
from .predictors.attributes import learn_attributes
from .predictors.blend import blend_learner
from .predictors.linear_maps import Examples
from .predictors.link import learn_link, learn_subspaces
from .shape_learning import ShapeLearner, weight_of

MIN_PAIRS = 8


def learn_head_model(people: People, without_fold: int | None = None) -> HeadModel:
    """With an empty card.

    The face model, the skull model and the link each learn from those who have them.
    """
    taught = [one for one in people.everyone if one.fold != without_fold]
    learner = ShapeLearner(people.template)
    shapes = learner.aligned(np.stack([one.fit.shape for one in taught]))
    weights = np.array([weight_of(one.kind) for one in taught])
    prior = replace(people.prior, shape=learner.learnt_model(shapes, weights))
    del shapes

    rows = [(one, head) for one in taught for head in _heads(prior, learner, one)]
    heads, owners = np.stack([head for _, head in rows]), [one for one, _ in rows]
    del rows
    kinds, names = np.array([one.kind for one in owners]), np.array([one.name for one in owners])
    has_face, has_skull = kinds != Kind.SKULL, kinds != Kind.FACE
    face, skull = learn_subspaces(prior, heads[has_face], heads[has_skull])
    shares = np.array([1 / max(len(one.bare_skulls), 1) for one in owners])
    pairs = Examples(skull.coefficients(prior, heads), face.coefficients(prior, heads), shares, names)
    anchors = has_face & has_skull
    link = learn_link(
        face, skull, pairs[anchors], kinds[anchors] == Kind.CT, blend_learner(prior, face, skull)
    )
    stated = [one.attributes for one in owners if one.kind != Kind.SKULL]
    return HeadModel(
        prior, link, learn_attributes(pairs.outputs[has_face], stated, names[has_face], face.sds), {}
    )


def count_pairs(people: Sequence[Person]) -> int:
    return sum(one.kind not in (Kind.FACE, Kind.SKULL) for one in people)


def _heads(prior: HeadPrior, learner: ShapeLearner, person: Person) -> list[Array]:
    """Their skin over each fit of their skull, and the mirror images."""
    heads = []
    for skull in person.bare_skulls or (person.fit,):
        head = np.where(prior.on_skull[:, None], skull.vertices, person.fit.vertices)
        head = to_model_frame(prior, head)(head).astype(np.float32)
        heads += [head, learner.mirrored(head)]
    return heads
