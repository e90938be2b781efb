"""What would mislead a linear map from skull to face, and is taken out of the pairs before it is learnt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...geometry.vectors import Array
from ...models.head.attributes import AttributeRegressor
from ...models.head.link import LinearMap
from .effects import Columns, is_learnable, per_log_weight
from .linear_maps import Examples

_MIN_EITHER_WAY = 5  # people with teeth, and without
_HELD = ("sex", "age", "weight")


@dataclass(frozen=True, eq=False)
class ToothLoss:
    """How toothless people differ from others of the same sex, age and weight, in coefficients."""

    skull: Array
    face: Array

    def removed(self, pairs: Examples, toothless: Array) -> Examples:
        return replace(
            pairs,
            inputs=pairs.inputs - np.outer(toothless, self.skull),
            outputs=pairs.outputs - np.outer(toothless, self.face),
        )

    def beyond(self, with_teeth: LinearMap) -> Array:
        """What to add to the face that a map for people with teeth gives for a toothless skull."""
        return self.face - with_teeth.matrix @ self.skull


def learn_tooth_loss(
    pairs: Examples, toothless: Array, regressors: Sequence[AttributeRegressor]
) -> ToothLoss | None:
    """None if there are too few of either kind.

    Sex, age and weight are read from the faces and held, or lost teeth would be taken for a slight build.
    """
    lacks_teeth = toothless.round() == 1
    if min(len(set(pairs.people[kind])) for kind in (lacks_teeth, ~lacks_teeth)) < _MIN_EITHER_WAY:
        return None
    read = [[one(face) for face in pairs.outputs] for one in regressors if one.name in _HELD]
    slope = np.linalg.pinv(np.column_stack([toothless, *read, np.ones(len(toothless))]))[0]
    return ToothLoss(slope @ pairs.inputs, slope @ pairs.outputs)


def without_fat_in_skulls(pairs: Examples, from_ct: Array, columns: Columns) -> Examples:
    """A skull fitted to MR grows with the fat around it, from which a map would read weight in bone.

    So each is brought to the mean weight, at its own sex, age and height. Only CT skulls then tell of build.
    """
    weights = np.where(from_ct, np.nan, columns.get("weight", np.nan))
    columns = {**columns, "weight": weights}
    if not is_learnable("weight", columns, pairs.people):
        return pairs
    excess = np.nan_to_num(np.log(weights) - np.nanmean(np.log(weights)))
    return replace(pairs, inputs=pairs.inputs - np.outer(excess, per_log_weight(pairs.inputs, columns)))
