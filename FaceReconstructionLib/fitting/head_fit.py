"""Skin and skull fitted to an MR or CT."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import FaceReconstructionError
from ..geometry.procrustes import Pose, procrustes
from ..geometry.vectors import Array, at_most, dot, unit
from ..models.anatomy import Part
from ..models.growth import Growth, grown, growth_modes
from ..models.head_prior import HeadPrior
from ..models.shape_model import Matches
from ..progress import Progress, silent
from ..registration.loop import Fit, Stage, deform, fit_model
from ..registration.matching import CloudSource, MatchSource, facing_pairs
from ..registration.pose_search import PoseSearch, any_rotation, near_upright
from .bite import BiteSource
from .corrections import Corrections, drawn_to, forgetting, in_mask
from .layers import with_skull_inside, with_thick_bone
from .mr_bone import likeness, mr_bone_sources
from .placement import HeadFit, Trials, cloud_source, head_free_form, near_head, placed_cloud
from .scan import Modality, Scan
from .skull_fit import find_skull

_MIN_SKIN_POINTS = 500
_CONVINCING_LIKENESS = 0.52
_GROWTH_MODES = 24
_DETAIL = 4.0  # the weight of the edge over a vertex of the skin, against that of its neighbours
_SKIN_STAGES = (Stage(10, 4, 3), Stage(6, 2.5, 2))
_BONE_STAGES = (Stage(10, 4, 3), Stage(6, 2.5, 3))
_FREE_STAGES = (Stage(7, 1.6), Stage(5, 1.0), Stage(3.5, 0.7))
_LOCAL_STAGES = (Stage(3, 1.0), Stage(2.5, 0.7))


def fit_head(prior: HeadPrior, scan: Scan, progress: Progress = silent, start: Pose | None = None) -> HeadFit:
    if len(scan.skin) < _MIN_SKIN_POINTS:
        raise FaceReconstructionError("No head was found: the scan shows almost no boundary of air and skin.")
    progress(0.0, "Finding the head")
    # In CT the bone leads: masks, padding and open mouths hide the skin far more than the skull.
    is_ct = scan.modality is Modality.CT
    if start is not None:
        fit = Trials(prior, *((prior.on_skull, scan.bone) if is_ct else (prior.on_skin, scan.skin)))(start)[0]
    else:
        fit = find_skull(prior, scan.bone) if is_ct else _find_head(prior, scan)
    view, triangles = _View(prior, scan, fit), prior.anatomy.triangles

    progress(0.25, "Fitting the skin")
    growth, fit = _growth(prior, fit, [view.skin(8.0), *(view.bone(fit, 8.0) if is_ct else [])])
    prior = grown(prior, growth)
    sparse_skin = view.skin(6.0)
    fit = fit_model(
        prior.shape, triangles, fit, [sparse_skin, *(view.bone(fit, 6.0) if is_ct else [])], _SKIN_STAGES
    )

    progress(0.4, "Fitting the skull")
    fit = fit_model(prior.shape, triangles, fit, [sparse_skin, *view.bone(fit, 6.0)], _BONE_STAGES)

    progress(0.6, "Refining both")
    free_form = head_free_form(prior, 0.7 / view.variance).starting_from(fit.shape)
    fit = deform(free_form, triangles, fit, [view.skin(2.0), *view.bone(fit, 2.5)], _FREE_STAGES)
    return HeadFit(fit.pose, fit.coefficients, _in_layers(prior, view.with_skin_detail(fit)), growth)


def corrected(
    prior: HeadPrior, scan: Scan, head: HeadFit, corrections: Corrections, forget: bool
) -> tuple[HeadFit, Array]:
    """The fit changed only around the user's points and, with `forget`, in the mask; and the vertices they
    hold.
    """
    prior, fit, moved = (
        grown(prior, head.growth),
        Fit(head.pose, head.coefficients, head.shape),
        np.zeros(len(head.shape), bool),
    )
    if forget and corrections.mask is not None:
        fit = forgetting(prior, fit, in_mask(prior, fit, corrections.mask))
    pins = corrections.pins(prior, fit)
    if len(pins.vertices):
        fit, moved = drawn_to(prior, fit, pins)
        # From its new place, the surface may find the edge that it missed before.
        view, bumped = _View(prior, scan, fit), fit.shape
        sources = [source.within(moved) for source in (view.skin(2.0), *view.bone(fit, 2.5, bite=False))]
        local = head_free_form(prior, 0.55 / view.variance, moved).starting_from(bumped)
        fit = drawn_to(
            prior, deform(local, prior.anatomy.triangles, fit, [*sources, pins], _LOCAL_STAGES), pins
        )[0]
    return HeadFit(fit.pose, fit.coefficients, _in_layers(prior, fit.shape), head.growth), pins.vertices


def completed(prior: HeadPrior, head: HeadFit, defect: Array) -> HeadFit:
    """Across a defect the skull has followed edges that are not bone, and the model's guess is better."""
    prior = grown(prior, head.growth)
    return replace(head, shape=_in_layers(prior, forgetting(prior, head, defect).shape))


def recovered(prior: HeadPrior, vertices: Array) -> HeadFit:
    """The fit behind the vertices that an earlier one gave."""
    some = at_most(2000, len(vertices))
    pose = procrustes(prior.shape.mean, vertices, prior.anatomy.parts == Part.CRANIUM)
    shape = pose.inverse()(vertices)
    matches = Matches.of_points(some, shape[some], 8.0)
    growth = Growth.of(
        prior.shape.truncate(_GROWTH_MODES).with_modes(growth_modes(prior)).infer(matches)[0][-3:]
    )
    return HeadFit(pose, grown(prior, growth).shape.infer(matches)[0], shape, growth)


class _View:
    """The sources of matches that a scan offers around a head."""

    def __init__(self, prior: HeadPrior, scan: Scan, fit: Fit) -> None:
        self._prior, self._scan, self._skin = prior, scan, near_head(scan.skin, fit)
        self._bone = near_head(scan.bone, fit) if scan.modality is Modality.CT else None
        # Coarse voxels round off noses and ridges, so the prior's detail counts for more against them.
        self.variance = max(1.0, scan.blur / 2) ** 2

    def skin(self, spacing: float) -> CloudSource:
        return cloud_source(self._prior, self._prior.on_skin, self._skin, spacing, self.variance)

    def bone(self, fit: Fit, spacing: float, bite: bool = True) -> list[Any]:
        prior = self._prior
        if self._bone is not None:
            return [cloud_source(prior, prior.on_skull, self._bone, spacing, self.variance)]
        return [
            *mr_bone_sources(prior, self._scan.image, placed_cloud(prior, fit)),
            *([BiteSource(prior)] if bite else []),
        ]

    def with_skin_detail(self, fit: Fit) -> Array:
        """The shape with each vertex of the skin moved along its normal onto the edge, as far as noise
        allows.
        """
        anatomy, shape = self._prior.anatomy, fit.shape.copy()
        skin, watched = anatomy.skin_surface(fit.vertices), np.flatnonzero(self._prior.on_skin)
        seekers, found = facing_pairs(skin.cloud[watched], self._skin, 3.0)
        own, edge = skin.cloud[watched[seekers]], self._skin[found]
        gaps = dot(edge.points - own.points, unit(edge.normals + own.normals))
        weights, heights = np.zeros((2, len(skin.vertices)))
        weights[watched[seekers]], heights[watched[seekers]] = (
            _DETAIL / self.variance**2 / (1 + np.square(gaps / 1.5)),
            gaps,
        )
        pulls = weights * heights
        for _ in range(6):
            heights = (pulls + skin.neighbour_mean @ heights) / (weights + 1.1)
        shape[anatomy.skin] += heights[:, None] * (skin.normals @ fit.pose.rotation)
        return shape


def _growth(prior: HeadPrior, fit: Fit, sources: Sequence[MatchSource]) -> tuple[Growth, Fit]:
    """A child, or a wide open mouth, is found with few modes and much freedom in just those ways."""
    loose = prior.shape.truncate(_GROWTH_MODES).with_modes(growth_modes(prior))
    found = fit_model(loose, prior.anatomy.triangles, fit, sources, (Stage(14, 8, 4),))
    if Growth.of(found.coefficients[-3:]) != Growth():
        found = fit_model(loose, prior.anatomy.triangles, found, sources, (Stage(10, 4, 3),) * 2)
    growth = Growth.of(found.coefficients[-3:])
    return growth, fit if growth == Growth() else Fit(
        found.pose, np.zeros(prior.shape.mode_count), found.shape
    )


def _in_layers(prior: HeadPrior, shape: Array) -> Array:
    return with_skull_inside(prior.anatomy, with_thick_bone(prior.anatomy, shape, prior.shape.mean))


def _find_head(prior: HeadPrior, scan: Scan) -> Fit:
    """Ever wider sets of starts are tried, the header's orientation first, until one convinces."""
    search, trials = PoseSearch(prior.mean_cloud[prior.on_skin]), Trials(prior, prior.on_skin, scan.skin)
    tried = []
    for starts in (
        lambda: search(scan.skin, near_upright(), 1),
        lambda: search.centred(scan.skin, near_upright((-20, 0, 20), (0,))),
        lambda: search(scan.skin, any_rotation(), 4),
    ):
        for fit, explained in map(trials, starts()):
            alike = likeness(prior, scan.image, placed_cloud(prior, fit))
            tried.append((explained / len(trials.judges) + 0.3 * alike, alike, fit))
        _, alike, best = max(tried, key=lambda trial: trial[0])
        if alike > _CONVINCING_LIKENESS:
            break
    return best
