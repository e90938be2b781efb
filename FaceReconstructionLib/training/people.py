"""The fitted heads that a head model is learnt from."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from ..geometry.procrustes import Pose
from ..models.head.attributes import Attributes
from ..models.head.model import HeadModel
from ..models.head.prior import HeadPrior
from ..registration.loop import Fit
from .template.mesh import Template

ALWAYS_TAUGHT = -1


class Kind(StrEnum):
    CT = "CT"
    MR = "MR"
    FACE = "face"
    SKULL = "skull"
    GENERATED = "generated"  # stands in for the people of an earlier model


@dataclass(frozen=True, eq=False)
class Person:
    name: str
    kind: str
    fold: int
    fit: Fit
    attributes: Attributes = field(default_factory=Attributes)
    path: str = ""
    bare_skulls: tuple[Fit, ...] = ()  # a CT's bone, fitted as a user's skull would be


@dataclass(frozen=True, eq=False)
class People:
    """All that `evaluate` needs to learn a model again without some of them."""

    prior: HeadPrior  # its shapes are learnt again, and the rest is kept
    template: Template
    everyone: tuple[Person, ...]


def stand_ins(model: HeadModel) -> list[Person]:
    """As many generated heads as the model had people, with its statistics. It holds none of their own."""
    link, prior, random = model.link, model.prior, np.random.default_rng(0)
    count, size = max(sum(model.card["subjects"].values()), 1), len(link.pair_mean)
    # Orthogonal draws have the model's covariance exactly, as far as their number allows.
    draws = np.linalg.svd(random.standard_normal((count, size)), full_matrices=False)
    scores = link.pair_mean + np.sqrt(max(count, size)) * draws[0] @ draws[2] @ link.pair_spread.astype(float)
    people = []
    for index, row in enumerate(scores):
        face, skull = np.split(row, [len(link.face.sds)])
        under, over = (
            prior.shape.instance(mixed) for mixed in (link.skull.mixing @ skull, link.face.mixing @ face)
        )
        shape = np.where(prior.on_skull[:, None], under, over).astype(np.float32)
        noisy = {one.name: one(face) + random.normal(0, one.error) for one in model.regressors}
        values = {
            one.name: one.labels[int(noisy[one.name] > 0)]
            if one.labels
            else float(np.clip(noisy[one.name], one.low, one.high))
            for one in model.regressors
        }
        fit = Fit(Pose.identity(), np.zeros(0), shape)
        people.append(Person(f"generated {index}", Kind.GENERATED, ALWAYS_TAUGHT, fit, Attributes.of(values)))
    return people
