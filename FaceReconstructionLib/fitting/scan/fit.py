"""Skin and skull fitted to an MR or CT."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import FaceReconstructionError, InputError
from ...geometry.procrustes import Pose
from ...imaging.bone_points import is_bare_bone
from ...imaging.scan import CTScan, Scan
from ...models.head.growth import Growth, grown, loosened
from ...models.head.prior import HeadPrior
from ...progress import Progress, silent
from ...registration.loop import Fit, Stage, deform, fit_model
from ...registration.matching import MatchSource
from ...threads import together
from ..layers import in_layers
from ..placement import HeadFit, head_free_form
from .sources import ScanView, view_of

_MIN_SKIN_POINTS = 500
_SKIN_STAGES = (Stage(10, 4, 3), Stage(6, 2.5, 2))
_BONE_STAGES = (Stage(10, 4, 3), Stage(6, 2.5, 3))
_FREE_STAGES = (Stage(7, 1.6), Stage(5, 1.0), Stage(3.5, 0.7))


def fit_head(prior: HeadPrior, scan: Scan, progress: Progress = silent, start: Pose | None = None) -> HeadFit:
    if isinstance(scan, CTScan) and is_bare_bone(scan.image, scan.skin):
        raise InputError(
            "This is a dry skull, and `fit` needs a head with its skin. Give it to `reconstruct`."
        )
    if len(scan.skin) < _MIN_SKIN_POINTS:
        raise FaceReconstructionError("No head was found: the scan shows almost no boundary of air and skin.")
    progress(0.0, "Finding the head")
    # These first steps are too small to share, which leaves a core for what the last one needs.
    (view, growth, fit), _ = together(
        lambda: _on_skin(prior, scan, progress, start), lambda: head_free_form(prior)
    )
    prior, triangles = grown(prior, growth), prior.anatomy.triangles

    progress(0.4, "Fitting the skull")
    fit = fit_model(prior.shape, triangles, fit, [view.skin(6.0), *view.bone(fit, 6.0)], _BONE_STAGES)

    progress(0.6, "Refining both")
    bone, skin = together(lambda: view.bone(fit, 2.5), lambda: view.skin(2.0))
    free_form = head_free_form(prior).starting_from(fit.shape, view.detail)
    fit = deform(free_form, triangles, fit, [skin, *bone], _FREE_STAGES)
    return HeadFit(fit.pose, fit.coefficients, in_layers(prior, view.with_skin_detail(fit)), growth)


def _on_skin(
    prior: HeadPrior, scan: Scan, progress: Progress, start: Pose | None
) -> tuple[ScanView[Any], Growth, Fit]:
    fit = view_of(prior, scan).first_fit(start)
    view = view_of(prior, scan, fit)
    progress(0.25, "Fitting the skin")
    growth, fit = _growth(prior, fit, [view.skin(8.0), *view.early_bone(fit, 8.0)])
    shape, sources = grown(prior, growth).shape, [view.skin(6.0), *view.early_bone(fit, 6.0)]
    return view, growth, fit_model(shape, prior.anatomy.triangles, fit, sources, _SKIN_STAGES)


def _growth(prior: HeadPrior, fit: Fit, sources: Sequence[MatchSource]) -> tuple[Growth, Fit]:
    """A child, or a wide open mouth, is found with few modes and much freedom in just those ways."""
    loose = loosened(prior)
    found = fit_model(loose, prior.anatomy.triangles, fit, sources, (Stage(14, 8, 4),))
    if Growth.of(found.coefficients) != Growth():
        found = fit_model(loose, prior.anatomy.triangles, found, sources, (Stage(10, 4, 3),) * 2)
    growth = Growth.of(found.coefficients)
    if growth == Growth():
        return growth, fit
    return growth, Fit(found.pose, np.zeros(prior.shape.mode_count), found.shape)
