"""The first, rough fit of one surface of the model to a cloud, chosen among the poses that search found."""

from dataclasses import dataclass, field

import numpy as np

from ..geometry.cloud import Cloud
from ..geometry.procrustes import Pose
from ..geometry.surface import Surface
from ..geometry.vectors import Array, length
from ..imaging.scan import Scan
from ..models.head.growth import Growth, first_modes
from ..models.head.prior import HeadPrior, once_per_prior
from ..registration.freeform import FreeForm, Level
from ..registration.loop import Fit, Stage, fit_model
from ..registration.matching import CloudSource, facing_pairs
from ..registration.pose.pair_search import PairSearch

_ON_SKIN_MM, _ON_SKIN_SHARE = 1.5, 0.45  # a fit to another head, or to this one moved, has far less
_TRIAL_MODES = 24
_TRIAL = (Stage(16, 7, 3), Stage(8, 4, 3))
_LEVELS = Level(5, 1.0, sided=True), Level(11, 0.9, sided=True), Level(24, 1.5), Level(45, 1.5, shared=True)
_HEAD_REACH_MM = 165.0  # from its middle: past the largest nose and chin, and short of the shoulders


@dataclass(frozen=True, eq=False)
class HeadFit(Fit):
    growth: Growth = field(default_factory=Growth)


class Trials:
    """Quick fits from several poses, each scored by how many target points it explains.

    Counting matched model points instead would reward cramming the face into whatever the scan shows.
    """

    def __init__(self, prior: HeadPrior, region: Array, target: Cloud) -> None:
        self._prior, self._region, self._model = prior, region, first_modes(prior, _TRIAL_MODES)
        self._source = CloudSource(prior.spread(region, 11.0), target.thinned(3.0), target.thinned(12.0))
        self.judges = target.thinned(6.0)

    def __call__(self, pose: Pose) -> tuple[Fit, int]:
        prior, model = self._prior, self._model
        fit = fit_model(model, prior.anatomy.triangles, Fit.at(model, pose), [self._source], _TRIAL)
        explained = supported(self.judges, placed_cloud(prior, fit)[self._region], 2.0).sum()
        return Fit(
            fit.pose, np.pad(fit.coefficients, (0, prior.shape.mode_count - model.mode_count)), fit.shape
        ), int(explained)

    def best(self, poses: list[Pose], enough: float = np.inf) -> tuple[Fit, int]:
        """It stops at the first that explains `enough` of what lies near the head."""
        tried = []
        for trial in map(self, poses):
            tried.append(trial)
            if self.share_explained(trial) > enough:
                break
        return max(tried, key=lambda trial: trial[1])

    def share_explained(self, trial: tuple[Fit, int]) -> float:
        return trial[1] / max(len(near_head(self.judges, trial[0])), 1)


def poses_by_pairs(part: Surface, target: Cloud) -> list[Pose]:
    """Starts for a piece of the head that has no braincase to be found by."""
    centre = part.corners[:, 0].mean(axis=0)
    found = PairSearch(part)(target)[:3]
    return [Pose(one.pose.rotation, one(centre) - one.pose.turn(centre)) for one, _ in found]


def cloud_source(
    prior: HeadPrior, region: Array, target: Cloud, spacing: float, variance: float
) -> CloudSource:
    """Matches for a region of the model, about `spacing` mm apart."""
    return CloudSource(prior.spread(region, spacing), target, target.thinned(1.5 * spacing), variance)


@once_per_prior
def head_free_form(prior: HeadPrior) -> FreeForm:
    return FreeForm(_sided(prior), prior.anatomy.parts, _LEVELS)


def local_free_form(prior: HeadPrior, moving: Array) -> FreeForm:
    """Only the vertices in the mask move, and only at the fine scales."""
    return FreeForm(_sided(prior), prior.anatomy.parts, _LEVELS[:2], moving)


def _sided(prior: HeadPrior) -> Cloud:
    """Bone may change its thickness. Skin has no sides, so that ears and lips bend without folding."""
    return Cloud(prior.mean_cloud.points, prior.mean_cloud.normals * prior.on_skull[:, None])


def placed_cloud(prior: HeadPrior, fit: Fit) -> Cloud:
    return Surface(fit.vertices, prior.anatomy.triangles).cloud


def supported(probes: Cloud, target: Cloud, within: float) -> Array:
    """Which probes have the target close above or below them."""
    return np.isin(np.arange(len(probes)), facing_pairs(probes, target, within)[0])


def lies_on(skin: Cloud, scan: Scan) -> bool:
    """Whether this skin may have been fitted to this scan."""
    probes = skin[::20]
    probes = probes[scan.shows(probes.points)]
    return bool(len(probes)) and bool(supported(probes, scan.skin, _ON_SKIN_MM).mean() >= _ON_SKIN_SHARE)


def near_head(target: Cloud, fit: Fit) -> Cloud:
    """The target without shoulders, couch and whatever else lies far from the head."""
    return target[length(target.points - fit.pose(fit.shape.mean(axis=0))) < _HEAD_REACH_MM]
