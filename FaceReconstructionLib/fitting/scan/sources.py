"""What a scan offers the fit of a head. CT and MR each have their own view, and `view_of` chooses."""

from abc import ABC, abstractmethod
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import numpy as np

from ...geometry.cloud import Cloud
from ...geometry.meshing.smoothing import smoothed
from ...geometry.procrustes import Pose
from ...geometry.vectors import Array, dot, unit
from ...imaging.scan import CTScan, MRScan, Scan
from ...imaging.weighting import weighting_of
from ...models.head.prior import HeadPrior, once_per_prior
from ...registration.loop import Fit
from ...registration.matching import CloudSource, facing_pairs
from ...registration.pose.braincase_search import PoseSearch, any_rotation, near_upright
from ...threads import together
from ..bite import BiteSource
from ..placement import HeadFit, Trials, cloud_source, near_head, placed_cloud, supported
from ..skull.fit import find_skull
from .defects import defects_in_ct, defects_in_mr
from .mr_bone import likeness, mr_bone_sources
from .teeth import bare_in_ct, bare_in_mr, shrunken_in_ct, shrunken_in_mr, without_teeth

CLOSE_MM = 1.5  # an edge this near a vertex bears it out
_DETAIL = 4.0  # the weight of the edge over a vertex of the skin, against that of its neighbours
_CONVINCING_LIKENESS = 0.52  # between that of a right pose and of a wrong one
_SURE_VARIANCE = 5.0  # mm²; a wider match in MR is a guess between two edges

S = TypeVar("S", bound=Scan)


class ScanView(ABC, Generic[S]):
    """A scan as the head model meets it: where the head is, the matches, and what the image bears out."""

    def __init__(self, prior: HeadPrior, scan: S, around: Fit | None = None) -> None:
        self._prior, self._scan, self._around = prior, scan, around
        # Coarse voxels round off noses and ridges, so the prior's detail counts for more against them.
        self.variance = max(1.0, scan.blur / 2) ** 2
        self.detail = 0.7 / self.variance  # mm: the SD of the finest free-form displacement

    def _near(self, points: Cloud) -> Cloud:
        return points if self._around is None else near_head(points, self._around)

    @cached_property
    def _skin(self) -> Cloud:
        return self._near(self._scan.skin)

    @abstractmethod
    def first_fit(self, start: Pose | None) -> Fit:
        """A rough fit from this pose, or from a search."""

    def skin(self, spacing: float) -> CloudSource:
        return cloud_source(self._prior, self._prior.on_skin, self._skin, spacing, self.variance)

    @abstractmethod
    def bone(self, fit: Fit, spacing: float, only: Array | None = None) -> list[Any]:
        """Matches for the skull, or at least for the vertices in `only`."""

    @abstractmethod
    def early_bone(self, fit: Fit, spacing: float) -> list[Any]:
        """Those matches for the skull that can be trusted before the skin is in place."""

    @abstractmethod
    def bone_seen(self, head: Cloud, wanted: Array) -> Array:
        """Which of the `wanted` vertices of the skull have an edge of bone close by."""

    @property
    @abstractmethod
    def bone_points(self) -> Cloud | None:
        """All edges of bone in the scan, if they can be found without the model."""

    @abstractmethod
    def likeness(self, head: Cloud) -> float | None:
        """The correlation of the inside of the head with the cohort's, where the model knows that."""

    @abstractmethod
    def defects(self, head: Cloud) -> Array:
        """Which vertices of either table stand where the scan shows that there is no bone."""

    @abstractmethod
    def weighting(self, head: Cloud, pose: Pose) -> str:
        """CT, T1, T2, PD or FLAIR; MR where that is not sure."""

    @abstractmethod
    def without_lost_teeth(self, fit: HeadFit) -> tuple[HeadFit, Array]:
        """The fit with no teeth where the scan shows that there are none; and the vertices of those teeth."""

    def with_skin_detail(self, fit: Fit) -> Array:
        """The shape with each vertex of the skin moved along its normal towards the edge."""
        anatomy, shape = self._prior.anatomy, fit.shape.copy()
        skin, watched = anatomy.skin_surface(fit.vertices), np.flatnonzero(self._prior.on_skin)
        seekers, found = facing_pairs(skin.cloud[watched], self._skin, 3.0)
        own, edge = skin.cloud[watched[seekers]], self._skin[found]
        gaps = dot(edge.points - own.points, unit(edge.normals + own.normals))
        weights, heights = np.zeros((2, len(skin.vertices)))
        weights[watched[seekers]] = _DETAIL / self.variance**2 / (1 + np.square(gaps / 1.5))
        heights[watched[seekers]] = gaps
        heights = smoothed(skin, heights, 6, holds=weights, fading=0.1)
        shape[anatomy.skin] += heights[:, None] * (skin.normals @ fit.pose.rotation)
        return shape


class CTView(ScanView[CTScan]):
    """In CT the bone leads: masks, padding and open mouths hide the skin far more than the skull."""

    @cached_property
    def _bone(self) -> Cloud:
        return self._near(self._scan.bone)

    def first_fit(self, start: Pose | None) -> Fit:
        if start is None:
            return find_skull(self._prior, self._bone, may_be_small=True)
        return Trials(self._prior, self._prior.on_skull, self._bone)(start)[0]

    def bone(self, fit: Fit, spacing: float, only: Array | None = None) -> list[Any]:
        return [cloud_source(self._prior, self._prior.on_skull, self._bone, spacing, self.variance)]

    def early_bone(self, fit: Fit, spacing: float) -> list[Any]:
        return self.bone(fit, spacing)

    def bone_seen(self, head: Cloud, wanted: Array) -> Array:
        seen = np.zeros(len(head), bool)
        seen[wanted] = supported(head[wanted], self._bone, CLOSE_MM)
        return seen

    @property
    def bone_points(self) -> Cloud:
        return self._scan.bone

    def likeness(self, head: Cloud) -> None:
        return None

    def defects(self, head: Cloud) -> Array:
        return defects_in_ct(self._prior, self._scan, head)

    def without_lost_teeth(self, fit: HeadFit) -> tuple[HeadFit, Array]:
        bare = bare_in_ct(self._prior, self._scan, placed_cloud(self._prior, fit))
        fit = without_teeth(self._prior, fit, bare)
        return fit, bare | shrunken_in_ct(self._prior, self._scan, fit)

    def weighting(self, head: Cloud, pose: Pose) -> str:
        return "CT"


@once_per_prior
def skin_search(prior: HeadPrior) -> PoseSearch:
    return PoseSearch(prior.mean_cloud[prior.on_skin])


class MRView(ScanView[MRScan]):
    """In MR the skin leads, and bone is then sought along the normals of the skull."""

    def first_fit(self, start: Pose | None) -> Fit:
        """Ever wider sets of starts are tried, the header's orientation first, until one convinces."""
        prior, skin = self._prior, self._skin
        trials = Trials(prior, prior.on_skin, skin)
        if start is not None:
            return trials(start)[0]
        search, tried = skin_search(prior), []

        def judged(pose: Pose) -> tuple[float, float, Fit]:
            fit, explained = trials(pose)
            alike = self.likeness(placed_cloud(prior, fit))
            return explained / len(trials.judges) + 0.3 * alike, alike, fit

        for starts in (
            lambda: search(skin, near_upright(), 1),
            lambda: search.centred(skin, near_upright((-20, 0, 20), (0,))),
            lambda: search(skin, any_rotation(), 4),
        ):
            tried += together(*(partial(judged, pose) for pose in starts()))
            _, alike, best = max(tried, key=lambda trial: trial[0])
            if alike > _CONVINCING_LIKENESS:
                break
        return best

    def bone(self, fit: Fit, spacing: float, only: Array | None = None) -> list[Any]:
        sources = mr_bone_sources(self._prior, self._scan.image, placed_cloud(self._prior, fit), only)
        return [*sources, BiteSource(self._prior)] if only is None else sources

    def early_bone(self, fit: Fit, spacing: float) -> list[Any]:
        return []

    def bone_seen(self, head: Cloud, wanted: Array) -> Array:
        """Bone is probed every few millimetres. Each vertex goes by the nearest probe that faces its way."""
        probes, verdicts = [], []
        for source in mr_bone_sources(self._prior, self._scan.image, head, wanted):
            found = source(head[source.vertices], 5.0)
            close = np.abs(found.gaps(head.points[source.vertices])) < CLOSE_MM
            sure = found.vertices[close & (found.variances < _SURE_VARIANCE)]
            probes.append(source.vertices)
            verdicts.append(np.isin(np.arange(len(source.vertices)), sure))
        gaps, nearest = head[np.concatenate(probes)].tree.query(head.features[wanted], distance_upper_bound=6)
        seen = np.zeros(len(head), bool)
        seen[wanted] = np.isfinite(gaps) & np.pad(np.concatenate(verdicts), (0, 1))[nearest]
        return seen

    @property
    def bone_points(self) -> None:
        return None

    def likeness(self, head: Cloud) -> float:
        return likeness(self._prior, self._scan.image, head)

    def defects(self, head: Cloud) -> Array:
        return defects_in_mr(self._prior, self._scan, head)

    def without_lost_teeth(self, fit: HeadFit) -> tuple[HeadFit, Array]:
        bare = bare_in_mr(self._prior, self._scan, placed_cloud(self._prior, fit))
        fit = without_teeth(self._prior, fit, bare)
        return fit, bare | shrunken_in_mr(self._prior, self._scan, fit)

    def weighting(self, head: Cloud, pose: Pose) -> str:
        return weighting_of(self._prior, self._scan, head, pose)


_VIEWS: dict[type[Scan], type[CTView | MRView]] = {CTScan: CTView, MRScan: MRView}


def view_of(prior: HeadPrior, scan: Scan, around: Fit | None = None) -> ScanView[Any]:
    """With `around`, whatever lies far from that head is left out."""
    kind: type[ScanView[Any]] = _VIEWS[type(scan)]
    return kind(prior, scan, around)
