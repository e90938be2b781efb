"""From fitted heads to a head model: shapes, the link between skull and face, and attributes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from ..geometry.vectors import Array
from ..models.head.attributes import AttributeRegressor, Attributes
from ..models.head.link import Link, Subspace, to_model_frame
from ..models.head.model import HeadModel
from ..models.head.prior import HeadPrior
from ..reconstruction.teeth import toothlessness
from .people import Kind, People, Person
from .predictors.attributes import learn_attributes
from .predictors.blend import blend_learner
from .predictors.confounders import learn_tooth_loss, without_fat_in_skulls
from .predictors.effects import attribute_columns, learn_effects
from .predictors.linear_maps import Examples
from .predictors.link import learn_link, learn_subspaces, trusted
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

    heads, owners = heads_of(prior, learner, taught)
    kinds = np.array([one.kind for one in owners])
    face, skull = learn_subspaces(prior, heads[kinds != Kind.SKULL], heads[kinds != Kind.FACE])
    rows = Rows.of(prior, face, skull, heads, owners)
    del heads
    faced = rows[kinds != Kind.SKULL]
    regressors = learn_attributes(faced.pairs.outputs, faced.attributes, faced.pairs.people, face.sds)
    return HeadModel(prior, learn_predictors(prior, face, skull, rows, regressors), regressors, {})


@dataclass(frozen=True, eq=False)
class Rows:
    """Heads as coefficients, with what else the predictors learn from."""

    pairs: Examples  # from skull to face
    owners: tuple[Person, ...]
    toothless: Array  # from 0 to 1

    @classmethod
    def of(
        cls, prior: HeadPrior, face: Subspace, skull: Subspace, heads: Array, owners: Sequence[Person]
    ) -> "Rows":
        shares = np.array([1 / max(len(one.bare_skulls), 1) for one in owners])
        names = np.array([one.name for one in owners])
        pairs = Examples(skull.coefficients(prior, heads), face.coefficients(prior, heads), shares, names)
        return cls(pairs, tuple(owners), np.array([toothlessness(prior, head) for head in heads]))

    def __getitem__(self, chosen: Array) -> "Rows":
        return Rows(self.pairs[chosen], tuple(compress(self.owners, chosen)), self.toothless[chosen])

    @property
    def kinds(self) -> Array:
        return np.array([one.kind for one in self.owners])

    @property
    def attributes(self) -> list[Attributes]:
        return [one.attributes for one in self.owners]


def learn_predictors(
    prior: HeadPrior, face: Subspace, skull: Subspace, rows: Rows, regressors: Sequence[AttributeRegressor]
) -> Link:
    """Face from skull, teeth and attributes."""
    faced = rows[rows.kinds != Kind.SKULL]
    anchors = faced[faced.kinds != Kind.FACE]
    pairs, from_ct = anchors.pairs, anchors.kinds == Kind.CT
    adjusted = without_fat_in_skulls(pairs, from_ct, attribute_columns(regressors, anchors.attributes))
    shows_teeth = anchors[trusted(pairs, from_ct)]
    loss = learn_tooth_loss(shows_teeth.pairs, shows_teeth.toothless, regressors)
    if loss:
        adjusted = loss.removed(adjusted, anchors.toothless)
    link = learn_link(face, skull, pairs, from_ct, blend_learner(prior, face, skull), adjusted)
    return replace(
        link,
        toothless=loss.beyond(link.blend) if loss else None,
        effects=learn_effects(link, faced.pairs, attribute_columns(regressors, faced.attributes), regressors),
    )


def count_pairs(people: Sequence[Person]) -> int:
    return sum(one.kind not in (Kind.FACE, Kind.SKULL) for one in people)


def heads_of(prior: HeadPrior, learner: ShapeLearner, people: Sequence[Person]) -> tuple[Array, list[Person]]:
    """Each one's skin over each fit of their skull, and the mirror images. Also whose each head is."""
    heads, owners = [], []
    for person in people:
        for skull in person.bare_skulls or (person.fit,):
            head = np.where(prior.on_skull[:, None], skull.vertices, person.fit.vertices)
            head = to_model_frame(prior, head)(head).astype(np.float32)
            heads += [head, learner.mirrored(head)]
            owners += [person, person]
    return np.stack(heads), owners
