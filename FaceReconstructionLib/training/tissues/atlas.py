"""The tissue atlas: air, bone, spine and teeth from fitted CTs; eyes, marrow and brain from fitted T1s."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from ...geometry.vectors import Array, length
from ...geometry.volume import Volume, large_components
from ...imaging.scan import Modality, Scan, working_volume
from ...models.head.atlas import (
    ATLAS_CORNER,
    ATLAS_MM,
    ATLAS_SHAPE,
    TOP_LEVEL,
    AirSpace,
    Map,
    TissueAtlas,
    Warp,
)
from ...models.head.prior import HeadPrior
from ...registration.loop import Fit
from ...segmentation.labels import BONE, Label, segment
from ..cohort import CohortScan

EYE_RADIUS_MM = 12.0
_AIR_HU = -350.0  # in coarse voxels a sinus's wall brightens the air beside it
_CELLS_HU = 100.0  # air cells and the bone between them, mixed
_BONE_HU, _SPINE_HU, _TEETH_HU = 200.0, 170.0, 900.0
_CROWN_MM = 9.0
_MARROW_IN_T1, _CSF_IN_T1 = 0.45, 0.6  # of the tissue nearby
_LEAST_SHARE = 0.025  # anything rarer would be the trace of one or two people
_SPACE_REACH_MM = 20.0
_EYE_FROM_ORBITALE = np.array([-1.0, -4.0, 18.0])
# Places inside each air space, in mm to the right, forward and up from the nasion.
_SEEDS = {
    AirSpace.FRONTAL_SINUS: [(5, -7, 4), (6, -6, 14), (18, -9, 12)],
    AirSpace.ETHMOID_CELLS: [(9, -14, -8), (9, -22, -13), (9, -34, -14), (9, -45, -15)],
    AirSpace.SPHENOID_SINUS: [(6, -64, -24), (5, -56, -20), (16, -62, -24)],
    AirSpace.MAXILLARY_SINUS: [
        (22, -22, -38),
        (22, -34, -30),
        (22, -36, -44),
        (20, -46, -36),
        (24, -34, -54),
    ],
    AirSpace.MASTOID_CELLS: [(50, -108, -38), (45, -96, -32), (30, -90, -30)],
    AirSpace.NOSE: [
        *[(0, -20, -22), (0, -36, -26), (6, -22, -34), (6, -36, -34), (6, -50, -38), (8, -22, -46)],
        *[(8, -40, -46), (3, -3, -20), (9, 6, -44), (8, -8, -44)],
    ],
    AirSpace.THROAT: [
        (5, -66, -40),
        (12, -74, -48),
        (3, -76, -90),
        (3, -40, -66),
        (3, -20, -68),
        (20, -36, -74),
    ],
}


def air_threshold(in_mastoid: Array) -> Array:
    """The HU under which a coarse CT's voxel is mostly air."""
    return _AIR_HU + (_CELLS_HU - _AIR_HU) * in_mastoid


def by_the_ears(places: Array) -> Array:
    """From 1 in the mastoid and petrous bone to 0 away from them."""
    side, forward, up = np.abs(places[0]), places[1], places[2]
    reach = np.square((side - 50) / 24) + np.square((forward + 4) / 17) + np.square((up - 10) / 21)
    return np.clip(2.5 - 2 * reach, 0, 1)


def spine_in(hounsfield: Array, places: Array, by_skull: Array) -> Array:
    """The bone behind the throat and under the skull."""
    behind_throat = (np.abs(places[0]) < 48) & (places[1] < 32 + 0.1 * places[2]) & (places[2] < 2)
    return large_components((hounsfield > _SPINE_HU) & behind_throat & ~by_skull, 0.05)


def tissues_seen(prior: HeadPrior, subject: CohortScan, fit: Fit) -> Array:
    """(maps, 2 sides, *ATLAS_SHAPE): how much of each tissue one person has; NaN where that is not seen."""
    half = np.moveaxis(np.indices(ATLAS_SHAPE), 0, -1) * ATLAS_MM + ATLAS_CORNER
    places = np.concatenate([half[::-1] * [-1, 1, 1], half])
    warp = Warp.between(prior.anatomy, prior.shape.mean, fit.shape)
    own = warp(places.reshape(-1, 3)).T.reshape(places.shape)
    labels = segment(prior.anatomy, fit.shape, Volume.around(fit.shape, 1.5, 3))
    if subject.modality is Modality.CT:
        hounsfield = working_volume(subject.read()).sample(fit.pose(own))
        shown = np.isfinite(hounsfield)
        found = _in_ct(prior, fit, labels, own, np.moveaxis(places, -1, 0), hounsfield)
    else:
        image = Scan.of(subject.read()).image
        values = image.sample(fit.pose(own))
        shown = np.isfinite(values)
        found = _in_t1(labels, own, values) | {Map.EYES: _eyes(prior, fit, image, own)}
    maps = np.full((len(Map), *shown.shape), np.nan, np.float16)
    for kind, share in found.items():
        maps[kind] = np.where(shown, share, np.nan)
    return np.stack([maps[:, ATLAS_SHAPE[0] - 1 :: -1], maps[:, ATLAS_SHAPE[0] :]], axis=1)


def _share_of(labels: Volume, which: Iterable[int], points: Array) -> Array:
    return labels.holding(np.isin(labels.voxels, list(which)).view(np.uint8)).sample(points, 0)


def _in_ct(
    prior: HeadPrior, fit: Fit, labels: Volume, own: Array, places: Array, hounsfield: Array
) -> dict[Map, Array]:
    bone, head = _share_of(labels, BONE, own), _share_of(labels, Label, own) > 0.5
    by_skull = ndimage.binary_dilation(bone > 0.5)
    biting = labels.holding(np.zeros_like(labels.voxels))
    crowns = biting.to_index(fit.shape[np.concatenate(prior.regions.opposing_teeth)])
    biting.voxels[tuple(np.rint(crowns).astype(int).T)] = 1
    steps = round(_CROWN_MM / labels.spacing[0])
    by_bite = _share_of(biting.holding(ndimage.maximum_filter(biting.voxels, 2 * steps - 1)), [1], own)
    return {
        Map.AIR: (hounsfield < air_threshold(bone * by_the_ears(places)))
        & ndimage.binary_erosion(head, border_value=1),
        Map.BONE: (hounsfield > _BONE_HU) & by_skull,
        Map.SPINE: spine_in(hounsfield, places, bone > 0.1),
        Map.TEETH: (hounsfield > _TEETH_HU) * by_bite * by_skull,
    }


def _in_t1(labels: Volume, own: Array, values: Array) -> dict[Map, Array]:
    bone, cavity = _share_of(labels, BONE, own) > 0.9, _share_of(labels, [Label.INTRACRANIAL], own) > 0.5
    brain = cavity & (values > _CSF_IN_T1)
    return {
        Map.MARROW: np.where(bone, values > _MARROW_IN_T1, np.nan),
        Map.CSF: cavity & ~brain,
        Map.WHITE_MATTER: brain & (values > np.percentile(values[brain], 55)) if brain.any() else brain,
    }


def _eyes(prior: HeadPrior, fit: Fit, image: Volume, own: Array) -> Array:
    """Each is the ball that is darkest against the fat behind and beside it."""
    marks, offsets = (
        prior.anatomy.landmarks(fit.shape),
        np.mgrid[-15:16:2, -15:16:2, -15:16:2].reshape(3, -1).T,
    )
    inside = offsets[length(offsets) < EYE_RADIUS_MM - 1]
    around = offsets[(np.abs(length(offsets) - EYE_RADIUS_MM - 2) < 1) & (offsets[:, 1] < 3)]
    tries, found = np.mgrid[-4:5:2, -8:9:2, -4:5:2].reshape(3, -1).T, np.zeros(own.shape[:-1], bool)
    for side, mirror in (("right", 1), ("left", -1)):
        centres = marks[f"skull_orbitale_{side}"] + _EYE_FROM_ORBITALE * [mirror, 1, 1] + tries
        dark, bright = (image.sample(fit.pose(centres[:, None] + one), 0).mean(1) for one in (inside, around))
        found |= length(own - centres[(bright - dark).argmax()]) < EYE_RADIUS_MM
    return found


def learn_atlas(prior: HeadPrior, people: Iterable[Array]) -> TissueAtlas:
    """From each person's `tissues_seen`."""
    sums, counts = np.zeros((2, len(Map), *ATLAS_SHAPE), np.float32)
    for maps in people:
        sums += np.nansum(maps.astype(np.float32), axis=1)
        counts += np.isfinite(maps).sum(axis=1)
    blurs = dict.fromkeys(Map, 0.4) | {Map.SPINE: 0.8, Map.MARROW: 1.2, Map.CSF: 0.6, Map.WHITE_MATTER: 0.8}
    shares = np.stack(
        [
            ndimage.gaussian_filter(sums[kind], blur, mode="mirror")
            / (ndimage.gaussian_filter(counts[kind], blur, mode="mirror") + 0.03 * counts[kind].max() + 1e-6)
            for kind, blur in blurs.items()
        ]
    )
    levels = np.rint(TOP_LEVEL * np.sqrt(shares * (shares > _LEAST_SHARE))).astype(np.uint8)
    marks = prior.anatomy.landmarks(prior.shape.mean)
    names = tuple(name for name in marks.names if name.startswith("skull_"))
    spaces = _air_spaces(shares[Map.AIR], marks["skull_nasion"])
    return TissueAtlas(levels, spaces, names, np.array([marks[name] for name in names], np.float32))


def _air_spaces(air: Array, nasion: Array) -> Array:
    """Wherever there may be air, it belongs to the nearest seed."""
    seeds = np.zeros(ATLAS_SHAPE, np.uint8)
    for space, places in _SEEDS.items():
        seeds[tuple(np.rint((nasion + places - ATLAS_CORNER) / ATLAS_MM).astype(int).T)] = space
    nearest = ndimage.distance_transform_edt(seeds == 0, return_distances=False, return_indices=True)
    gaps = ndimage.distance_transform_edt(air < 4 * _LEAST_SHARE, ATLAS_MM)
    return seeds[tuple(nearest)] * (gaps < _SPACE_REACH_MM)
