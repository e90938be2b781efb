"""Whether the input holds another head than the one that was fitted."""

import numpy as np

from ...geometry.cloud import Cloud, search_tree
from ...geometry.vectors import Array, dot, length, unit
from ...models.head.prior import HeadPrior
from ...registration.loop import Fit
from ...registration.pose.braincase_search import PoseSearch, any_rotation, braincase_centres
from ..placement import Trials, placed_cloud, supported

_SPACING_MM = 6.0
_OWN_MM = 20.0  # data this near the fitted surface is that head's
_BRAINCASE_MM = (50.0, 105.0)
_RADIAL = 0.85  # the cosine between a normal of the braincase and the line from its middle
_DIRECTIONS = any_rotation(90)[:, 0]
_WORTH_A_SEARCH = 0.6  # of the fitted head's roundness; shoulders and ribs seldom have as much
_ON_HEAD_MM = 2.0


def second_head(prior: HeadPrior, fit: Fit, data: Cloud, layer: Array) -> float:
    """How much of the remaining data a second fit explains, as a share of what the first explains.

    `layer` is the mask of the vertices whose surface `data` shows.
    """
    data = data.thinned(_SPACING_MM)
    surface = fit.pose(fit.shape[prior.spread(layer, 2 * _SPACING_MM)])
    is_own = np.isfinite(search_tree(surface).query(data.points, distance_upper_bound=_OWN_MM)[0])
    own, rest = data[is_own], data[~is_own]
    if len(rest) <= _WORTH_A_SEARCH**2 * len(own) or not len(own):
        return 0.0
    if _roundness(rest) < _WORTH_A_SEARCH * _roundness(own):
        return 0.0
    poses = PoseSearch(prior.mean_cloud[layer])(rest, any_rotation(), 2)
    explained = Trials(prior, layer, rest).best(poses)[1]
    return float(explained / max(supported(own, placed_cloud(prior, fit)[layer], _ON_HEAD_MM).sum(), 1))


def _roundness(cloud: Cloud) -> float:
    """The share of all directions in which a braincase's wall lies around the likeliest centre."""
    offsets = cloud.points - braincase_centres(cloud, 1)[0]
    radii, outward = length(offsets), unit(offsets)
    on_wall = (
        (radii > _BRAINCASE_MM[0]) & (radii < _BRAINCASE_MM[1]) & (dot(outward, cloud.normals) > _RADIAL)
    )
    return len(np.unique((outward[on_wall] @ _DIRECTIONS.T).argmax(axis=1))) / len(_DIRECTIONS)
