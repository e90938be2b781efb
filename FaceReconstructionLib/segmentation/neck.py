"""The body beyond the model's skin, which ends at the neck."""

import numpy as np

from ..geometry.meshing.raster import voxelise
from ..geometry.vectors import Array, length
from ..geometry.volume import Volume, bounding_box
from ..imaging.scan import MRScan
from .labels import Label, box_around
from .layout import RIM_MM, Layout, spread_over
from .masks import beyond_plane, bridged, grown, hemmed_in, shrunk
from .pieces import pieces_with

_COARSE_MM = 2.5
_TISSUE_LEVEL = 0.25  # of the tissue nearby
_THIN_MM = 4.0
_LOOSE_MM = 15.0  # so far above its end, the fitted skin need not lie on the neck


def below_the_head(layout: Layout, grid: Volume) -> Array:
    """Which voxels of a grid lie past the end of the fitted skin, or nearly."""
    vertices = layout.found.fit.vertices
    cut = vertices[layout.prior.anatomy.neck_cut]
    middle = cut.mean(axis=0)
    down = np.linalg.svd(cut - middle, full_matrices=False)[2][2]
    down *= np.sign(down @ (middle - vertices.mean(axis=0)))
    return beyond_plane(grid, middle - _LOOSE_MM * down, down)


def add_neck(labels: Volume, layout: Layout, scan: MRScan) -> None:
    """In place: soft tissue wherever an MR shows more of the body than the fitted skin holds."""
    steps = np.maximum(_COARSE_MM / labels.spacing, 1)
    size = np.ceil((np.array(labels.voxels.shape) - 1) / steps).astype(int) + 1
    cells = Volume(np.zeros(size, np.uint8), labels.affine @ np.diag([*steps, 1]))
    below = below_the_head(layout, cells)
    if not below.any():
        return
    cells, image = cells.cropped(bounding_box(below)), scan.image.binned(_COARSE_MM)
    # A scan is prepared without its outermost slices, so the next stand in for them.
    indices = image.to_index(cells.positions())
    held = indices.clip(0, np.array(image.voxels.shape) - 1.001)
    is_near = length((indices - held) * image.spacing) < RIM_MM
    coarse, spacing = cells.holding(image.sample(image.to_world(held)) * is_near), cells.spacing
    skin = voxelise(layout.surfaces[Label.SOFT_TISSUE], coarse)
    signal = coarse.voxels > _TISSUE_LEVEL
    # Ghosts and pads are thin, or stand apart. Bone and the windpipe are dark, but have tissue all round.
    body = pieces_with(shrunk(signal, _THIN_MM, spacing), skin)
    body = bridged(grown(body, _THIN_MM, spacing) & signal, _THIN_MM, spacing)
    first, second = transverse_axes(layout)
    body |= hemmed_in(body, first) & hemmed_in(body, second)
    image = coarse.holding(body.astype(np.float32)).blurred(_COARSE_MM / 2)
    window = labels.cropped(box_around(labels, coarse.to_world(np.array([[0, 0, 0], body.shape]))))
    is_body = spread_over(image.holding(image.voxels + 0.5), window, np.empty_like(window.voxels)) > 0
    is_body &= below_the_head(layout, window) & (window.voxels == 0)
    window.voxels[...] += is_body * np.uint8(Label.SOFT_TISSUE)


def transverse_axes(layout: Layout) -> Array:
    """The two axes of the grid that lie most nearly across the body."""
    up = layout.found.fit.pose.turn(np.eye(3))[2]
    return np.argsort(np.abs(up @ layout.grid.affine[:3, :3]) / layout.grid.spacing)[:2]
