"""One nu-SVR per attribute (Paysan et al. 2009), saved without its support vectors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from ...geometry.vectors import Array
from ...models.head.attributes import USUAL, AttributeRegressor, Attributes
from ...threads import thread_count

MIN_PEOPLE = 10
_CENTRES = 600
_EXAMPLES = 6000


def learn_attributes(
    faces: Array, attributes: Sequence[Attributes], people: Array, mode_sds: Array
) -> tuple[AttributeRegressor, ...]:
    """One for each attribute that is a number or has two values, and that enough people have."""
    stated, regressors = [one.stated() for one in attributes], []
    for name in [*USUAL, *sorted({name for row in stated for name in row} - set(USUAL))]:
        known = np.array([name in row for row in stated])
        given = [row[name] for row in stated if name in row]
        is_words = any(isinstance(value, str) for value in given)
        labels = tuple(sorted({str(value).casefold() for value in given})) if is_words else ()
        if len(set(people[known])) < MIN_PEOPLE or len(set(given)) < 2 or len(labels) not in (0, 2):
            continue
        values = np.array(
            [2.0 * labels.index(str(one).casefold()) - 1 if labels else one for one in given], float
        )
        regressors.append(
            replace(learn_attribute(name, faces[known], values, people[known], mode_sds), labels=labels)
        )
    return tuple(regressors)


def learn_attribute(
    name: str, faces: Array, values: Array, people: Array, mode_sds: Array
) -> AttributeRegressor:
    """From face coefficients (s, k). Rows of one person, such as mirror images, share a fold."""
    from joblib import parallel_config
    from sklearn.model_selection import GridSearchCV, GroupKFold
    from sklearn.svm import NuSVR

    # Half way between millimetres, where size drowns all else, and SDs, where noise does.
    scales = np.sqrt(mode_sds / mode_sds.sum())
    centre, spread = values.mean(), values.std() or 1.0
    search = GridSearchCV(
        NuSVR(nu=0.7),
        {"gamma": [0.01, 0.03, 0.1, 0.3], "C": [1, 3, 10, 30]},
        scoring="neg_root_mean_squared_error",
        cv=GroupKFold(10),
    )
    with parallel_config("threading", n_jobs=thread_count()):
        search.fit(faces * scales, (values - centre) / spread, groups=people)

    # The support vectors are the subjects' own faces, so the expansion is refitted on generated ones.
    random = np.random.default_rng(0)
    examples = random.multivariate_normal(faces.mean(axis=0), 1.5 * np.cov(faces.T), _EXAMPLES)
    targets = spread * search.predict(examples * scales)
    scales = scales * np.sqrt(search.best_params_["gamma"])
    centres = (examples[:_CENTRES] * scales).astype(np.float16)
    design = np.exp(-cdist(examples * scales, centres, "sqeuclidean"))
    design_mean = design.mean(axis=0)
    design -= design_mean
    weights = np.linalg.solve(
        design.T @ design + 1e-5 * np.eye(_CENTRES), design.T @ (targets - targets.mean())
    )
    return AttributeRegressor(
        name=name,
        scales=scales,
        centres=centres,
        weights=weights,
        intercept=float(centre + targets.mean() - design_mean @ weights),
        error=float(-search.best_score_ * spread),
        low=float(values.min()),
        high=float(values.max()),
        median=float(np.median(values)),
    )
