"""The labels of an MR."""

from functools import partial

import numpy as np
from scipy import ndimage

from ...geometry.meshing.raster import voxelise
from ...geometry.vectors import Array
from ...geometry.volume import Volume, bounding_box
from ...imaging.scan import MRScan
from ...threads import together
from ..labels import Label
from ..layout import Layout
from .classification import Classification, Tissue, classify
from .features import VOXEL_MM
from .shares import FULL, SLOTS, greatest, in_batches, interpolated, with_rows

_TISSUES = {  # soft tissue has what these leave
    Label.CRANIUM: [Tissue.COMPACT_BONE, Tissue.SPONGY_BONE],
    Label.INTRACRANIAL: [Tissue.CSF, Tissue.BRAIN],
    Label.AIR: [Tissue.AIR],
    Label.SPINE: [Tissue.COMPACT_SPINE, Tissue.SPONGY_SPINE],
    Label.EYES: [Tissue.EYE],
}
_SMOOTHING_MM = {Label.SPINE: 1.2, Label.EYES: 2.2}  # neither has a mesh to keep it smooth
_LEAST_PIECE_ML = {
    Label.CRANIUM: 0.4,
    Label.MANDIBLE: 0.4,
    Label.INTRACRANIAL: 5.0,
    Label.AIR: 0.06,
    Label.SPINE: 0.5,
    Label.EYES: 1.0,
}
_SURE = 0.8
_JAW_REACH = 7  # voxels


def label_mr(layout: Layout, scan: MRScan) -> Volume:
    """On the grid of `layout`. Where the scan shows nothing, the fit stands."""
    labels = layout.grid.holding(np.zeros(layout.grid.voxels.shape, np.uint8))
    window = labels.cropped(layout.box(Label.SOFT_TISSUE))
    if window.voxels.size:
        classified = classify(layout.prior, scan.image, layout.found.fit, layout.found.vertices)
        (own, shares), in_skin = together(
            partial(label_shares, classified), partial(voxelise, layout.surfaces[Label.SOFT_TISSUE], window)
        )
        np.copyto(window.voxels, _likeliest(own, shares, window), where=in_skin)
        _wall_off_air(window.voxels)
    return Volume(labels.voxels, labels.affine)


def _wall_off_air(labels: Array) -> None:
    """In place. The roofs of the mastoid and the sinuses are as black as their air, but they are there."""
    air, last = np.argwhere(labels == Label.AIR), np.array(labels.shape) - 1
    for step in np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)]):
        touches = labels[tuple(np.clip(air + step, 0, last).T)] == Label.INTRACRANIAL
        labels[tuple(air[touches].T)] = Label.CRANIUM


def label_shares(classified: Classification) -> tuple[Volume, Array]:
    """The likeliest label of each voxel that was classified, and the shares (i, j, k, labels) as bytes."""
    filled, voxels = classified.filled.voxels, classified.voxels
    labels = np.maximum(filled, np.uint8(Label.SOFT_TISSUE))
    rows = np.zeros((SLOTS, len(voxels)), np.uint8)
    for label, tissues in _TISSUES.items():
        rows[label] = sum(classified.posterior[tissue] for tissue in tissues) * np.float32(FULL)
    of_jaw = _nearer_the_mandible(filled).ravel()[voxels]
    rows[Label.MANDIBLE] = rows[Label.CRANIUM] * of_jaw
    rows[Label.CRANIUM] *= ~of_jaw
    for label, sigma in _SMOOTHING_MM.items():
        rows[label] = _smoothed(rows[label], voxels, filled.shape, sigma)
    rows[Label.SOFT_TISSUE] = FULL - rows[Label.CRANIUM :].sum(axis=0, dtype=np.uint16).clip(0, FULL)
    _despeckle(rows, labels, voxels)
    labels.ravel()[voxels] = greatest(rows)
    for label, least in _LEAST_PIECE_ML.items():
        specks = np.flatnonzero(_specks(labels == label, 1000 * least / VOXEL_MM**3).ravel()[voxels])
        rows[label, specks] = 0
        rows[Label.SOFT_TISSUE, specks] |= 1  # for where nothing else had a share
        labels.ravel()[voxels[specks]] = greatest(rows[:, specks])
    return classified.filled.holding(labels), with_rows(labels, voxels, rows)


def _despeckle(rows: Array, labels: Array, voxels: Array) -> None:
    """In place. Each voxel is judged alone, so where two labels are about as likely, noise picks one."""
    torn = np.flatnonzero(rows.max(axis=0) < _SURE * FULL)
    words, at = with_rows(labels, voxels, rows).view(np.uint64).ravel(), voxels[torn]
    sums = np.zeros((len(torn), SLOTS), np.uint16)
    for step in (0, 0, *labels.strides, *np.negative(labels.strides)):
        sums += words.take(at + step, mode="clip").view(np.uint8).reshape(-1, SLOTS)
    rows[:, torn] = (sums // 8).T


def _nearer_the_mandible(filled: Array) -> Array:
    nearer = filled == Label.MANDIBLE
    if nearer.any():
        box = bounding_box(nearer, _JAW_REACH)
        sides = nearer[box].astype(np.float32) - (filled[box] == Label.CRANIUM)
        lead = ndimage.uniform_filter(ndimage.uniform_filter(sides, _JAW_REACH), _JAW_REACH - 2)
        nearer[box] = sides + lead > 1e-4
    return nearer


def _smoothed(shares: Array, voxels: Array, shape: tuple[int, ...], sigma: float) -> Array:
    dense = np.zeros(shape, np.uint8)
    dense.ravel()[voxels] = shares
    likely = dense > FULL // 3
    if likely.any():
        box = bounding_box(likely, 3)
        dense[box] = ndimage.gaussian_filter(dense[box], sigma / VOXEL_MM, output=np.float32, truncate=2.5)
    return dense.ravel()[voxels]


def _specks(mask: Array, least: float) -> Array:
    """The pieces of a mask with fewer voxels than this."""
    specks = np.zeros_like(mask)
    if mask.any():
        box = bounding_box(mask)
        pieces = ndimage.label(mask[box], np.ones((3, 3, 3)))[0][mask[box]]
        specks[box][mask[box]] = (np.bincount(pieces) < least)[pieces]
    return specks


def _likeliest(labels: Volume, shares: Array, grid: Volume) -> Array:
    """On another grid. The shares are interpolated only in cells whose corners disagree."""
    least = most = labels.voxels
    for axis in range(3):
        ahead, behind = ((slice(None),) * axis + (part,) for part in (slice(1, None), slice(-1)))
        least, most = np.minimum(least[ahead], least[behind]), np.maximum(most[ahead], most[behind])
    middles = labels.affine.copy()
    middles[:3, 3] = labels.to_world(np.full(3, 0.5))
    cells = Volume(least * (least == most), middles)
    found = cells.interpolated_on(grid, Label.SOFT_TISSUE, nearest=True).voxels
    mixed = np.flatnonzero(found == 0)

    def decide(batch: Array) -> None:
        found.ravel()[batch] = interpolated(labels, shares, grid, batch).argmax(axis=1)

    together(*(partial(decide, batch) for batch in in_batches(mixed)))
    return found
