"""The labels of an MR."""

from functools import partial

import numpy as np

from ...geometry.meshing.raster import voxelise
from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...imaging.scan import MRScan
from ...io.models.tissues import tissues_of
from ...threads import together
from ..labels import Label, segment
from ..layout import Layout, spread_over
from .classification import classify
from .features import VOXEL_MM, Contrast, FittedImage, compressed
from .flat import strides_of
from .tidying import tidy
from .votes import labels_on

MARGIN_MM = 5.0  # around the head
_SIGHT_MM = 12.0  # so far around itself a voxel is told of
_SLAB = 6  # planes that are interpolated at once, within the processor's cache


def label_mr(layout: Layout, scan: MRScan, contrast: Contrast = ()) -> tuple[Volume, Contrast]:
    """On the grid of `layout`. Where the scan shows nothing, the fit stands.

    Given the scan's contrast, only that part of the head is looked at. Otherwise it is read from the whole.
    """
    labels = layout.grid.holding(np.zeros(layout.grid.voxels.shape, np.uint8))
    window = labels.cropped(layout.box(Label.SOFT_TISSUE))
    if window.voxels.size:
        wanted = [window] if contrast else [window, scan.image]
        grid = _working_grid(scan.image, wanted, layout.found.fit.vertices)
        model, fitted = tissues_of(layout.prior), _fitted_image(layout, scan.image, grid, contrast)
        votes, contrast = classify(model, fitted)
        _, in_skin = together(
            partial(tidy, votes, fitted, model.atlas),
            partial(voxelise, layout.surfaces[Label.SOFT_TISSUE], window),
        )
        found = labels_on(grid.holding(votes), window)
        _wall_off_air(found)
        np.multiply(found, in_skin, out=window.voxels)
    return Volume(labels.voxels, labels.affine), contrast


def _working_grid(image: Volume, wanted: list[Volume], head: Array) -> Volume:
    """Along the scan's own axes, over as much of the head as the `wanted` grids hold."""
    lattice = Volume(image.voxels, image.affine @ np.diag([*(VOXEL_MM / image.spacing), 1]))
    corners = np.indices((2, 2, 2)).reshape(3, -1).T
    boxes = np.vstack([one.to_world(corners * (np.array(one.voxels.shape) - 1)) for one in wanted])
    head, boxes = lattice.to_index(head), lattice.to_index(boxes)
    margin, sight = MARGIN_MM / VOXEL_MM, _SIGHT_MM / VOXEL_MM
    low = 2 * np.floor(np.maximum(head.min(axis=0) - margin, boxes.min(axis=0) - sight) / 2)
    high = np.ceil(np.minimum(head.max(axis=0) + margin, boxes.max(axis=0) + sight))
    affine = lattice.affine.copy()
    affine[:3, 3] = lattice.to_world(low)
    return Volume(np.zeros(np.maximum(high - low + 1, 2 * sight).astype(int), np.uint8), affine)


def _fitted_image(layout: Layout, image: Volume, grid: Volume, contrast: Contrast) -> FittedImage:
    prior, fit = layout.prior, layout.found.fit
    own = Volume(grid.voxels, np.diag([VOXEL_MM, VOXEL_MM, VOXEL_MM, 1]))
    vertices = VOXEL_MM * grid.to_index(fit.vertices)
    values, filled, warp = together(
        partial(_resampled, image, grid),
        partial(segment, prior.anatomy, layout.found.vertices, grid),
        partial(tissues_of(prior).atlas.warp_from, prior.anatomy, prior.shape.mean, vertices),
    )
    head_axes = VOXEL_MM * np.linalg.solve(grid.affine[:3, :3], fit.pose.rotation)
    return FittedImage(values, own.holding(filled.voxels), warp, head_axes, image.spacing, contrast)


def _resampled(image: Volume, grid: Volume) -> Array:
    """As `compressed` gives it, on a grid with the same axes."""
    values, seen = np.zeros(grid.voxels.shape, np.uint8), []
    firsts, steps = image.to_index(grid.affine[:3, 3]), grid.spacing / image.spacing
    for axis, size in enumerate(image.voxels.shape):
        at = firsts[axis] + steps[axis] * np.arange(values.shape[axis])
        seen.append(slice(*np.searchsorted(at, [-0.5, size - 0.5])))
    for start in range(seen[0].start, seen[0].stop, _SLAB):
        box = (slice(start, min(start + _SLAB, seen[0].stop)), *seen[1:])
        ends = np.array([[side.start, side.stop - 1] for side in box]) * steps[:, None] + firsts[:, None]
        source = image.cropped(tuple(slice(max(int(low), 0), int(high) + 2) for low, high in ends))
        if values[box].size:
            values[box] = compressed(spread_over(source, grid.cropped(box)))
    return values


def _wall_off_air(labels: Array) -> None:
    """In place. The roofs of the mastoid and the sinuses are as black as their air, but they are there."""
    air, strides = np.flatnonzero(labels == Label.AIR), strides_of(labels.shape)
    for stride, size in zip(strides, labels.shape, strict=True):
        for step, edge in ((stride, size - 1), (-stride, 0)):
            beside = air[labels.take(air + step, mode="clip") == Label.INTRACRANIAL]
            labels.put(beside[beside // stride % size != edge], Label.CRANIUM)  # not round to the next row
