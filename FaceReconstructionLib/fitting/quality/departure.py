"""How far a fit departs from the model."""

import numpy as np

from ...geometry.vectors import Array, length, radius_of
from ...models.head.anatomy import Part
from ...models.head.prior import HeadPrior
from ...registration.loop import Fit


def share(mask: Array) -> float:
    return float(mask.mean()) if len(mask) else 0.0


def oddity(fit: Fit) -> float:
    return float(np.sqrt(np.mean(fit.coefficients**2)))


def strain(prior: HeadPrior, fit: Fit, region: Array) -> float:
    return float(length(fit.shape - prior.shape.instance(fit.coefficients))[region].mean())


def relative_size(prior: HeadPrior, fit: Fit) -> float:
    cranium = prior.anatomy.parts == Part.CRANIUM
    return radius_of(fit.shape[cranium]) / radius_of(prior.shape.mean[cranium])
