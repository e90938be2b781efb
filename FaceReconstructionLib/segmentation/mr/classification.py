"""The probability of each tissue around the bone of a head, from its MR."""

from dataclasses import dataclass
from enum import IntEnum
from functools import partial

import numpy as np

from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...io.models.tissues import tissues_of
from ...models.head.prior import HeadPrior
from ...registration.loop import Fit
from ...threads import together
from ..labels import segment
from .features import VOXEL_MM, Features, FittedImage
from .shares import in_batches

MARGIN_MM = 5.0
_AIR_ODDS = 1.5  # the coarse CTs that taught the classifier lose narrow passages, so it finds too little air


class Tissue(IntEnum):
    """Bone reaches as far as a CT at 300 HU shows it."""

    SOFT = 0
    AIR = 1
    COMPACT_BONE = 2
    SPONGY_BONE = 3
    CSF = 4
    BRAIN = 5
    EYE = 6
    COMPACT_SPINE = 7
    SPONGY_SPINE = 8


@dataclass(frozen=True, eq=False)
class Classification:
    filled: Volume  # the fitted surfaces as labels, on the grid that was classified, in the scan's frame
    voxels: Array  # (n,) flat indices of those that were in doubt; the others are as `filled` says
    posterior: Array  # (tissues, n)


def classify(prior: HeadPrior, image: Volume, fit: Fit, vertices: Array) -> Classification:
    """`vertices` are the fit's, or those with the face removed."""
    pose, shape = fit.pose, fit.shape
    model, grid = tissues_of(prior), Volume.around(shape, VOXEL_MM, MARGIN_MM)
    placed = grid.moved_by(pose.matrix)
    (values, places), filled = together(
        lambda: (
            image.interpolated_on(placed, np.nan).voxels,
            model.atlas.warp_from(prior.anatomy, prior.shape.mean, shape).of_grid(grid),
        ),
        lambda: segment(prior.anatomy, vertices, placed),
    )
    features = Features(
        model.atlas, FittedImage(values, filled, places, pose.rotation.T @ image.affine[:3, :3])
    )
    voxels = features.in_doubt()
    posterior = np.zeros((len(Tissue), len(voxels)), np.float32)
    seen = np.flatnonzero(features.seen[voxels])

    def judge(batch: Array) -> None:
        found = model.classifier(features(voxels[batch]).T).T
        found[Tissue.AIR] *= _AIR_ODDS
        found /= found.sum(axis=0)
        if not features.has_bright_fluid:
            _part_dark_layer(found, *features.fitted_cavity(voxels[batch]))
        posterior[:, batch] = found

    together(*(partial(judge, batch) for batch in in_batches(seen)))
    unseen = np.flatnonzero(~features.seen[voxels])
    posterior[:, unseen] = _guess(*features.fitted_shares(voxels[unseen]))
    return Classification(filled, voxels, posterior)


def _part_dark_layer(posterior: Array, in_cavity: Array, trust: Array) -> None:
    """In place. Compact bone looks like dark fluid, and the fit, which pools many lines, parts them best."""
    both = posterior[Tissue.COMPACT_BONE] + posterior[Tissue.CSF]
    posterior[Tissue.CSF] += (both * in_cavity - posterior[Tissue.CSF]) * trust
    posterior[Tissue.COMPACT_BONE] = both - posterior[Tissue.CSF]


def _guess(bone: Array, cavity: Array, air: Array) -> Array:
    """Where the scan shows nothing the fit stands, but for the sinuses that its mesh has solid."""
    shares = np.zeros((len(Tissue), len(bone)), np.float32)
    shares[Tissue.AIR], shares[Tissue.COMPACT_BONE] = bone * air, bone * (1 - air)
    shares[Tissue.BRAIN], shares[Tissue.SOFT] = cavity, np.maximum(1 - bone - cavity, 0)
    return shares
