"""A CT beside its fit, on the grid where the labels are decided."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ...geometry.landmarks import Landmarks
from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...imaging.modality import Levels
from ...imaging.scan import CTScan
from ...threads import together
from ..labels import Label, box_around
from ..layout import Layout, Overlay
from ..masks import indices_of
from .distances import Distances

AIR_HU = -450  # half way from air to tissue
_RANGE_HU = -1000, 8000  # that is kept: from air to more than any bone
_WORKING_MM = 1.25  # finer voxels are binned, and have their say afterwards
_MOST_VOXELS = 16_000_000  # a head at 1 mm, with room to spare
NOISY_HU = 35.0  # an SD at which single voxels of soft tissue pass for thin bone
_THICK_SLICES = 1.6  # times the pixels; they are quiet enough, and have no detail to spare
_BRAIN_BOX_MM = 15.0


@dataclass(frozen=True, eq=False)
class Field:
    """All masks and distances here are on the grid of `layout`."""

    layout: Layout
    ignored: Array | None  # where the scan is masked or padded, if anywhere
    whole: Volume  # in HU, on the scan's own grid, and in one block of memory
    box: tuple[slice, ...]  # the part of that which has data
    noise: float  # the SD of its brain, in HU
    to_skin: Distances
    to_cavity: Distances
    to_cranium: Distances
    to_mandible: Distances

    @classmethod
    def of(cls, layout: Layout, scan: CTScan) -> "Field":
        whole, box = layout.grid, Overlay.of(scan.image, layout.grid).box
        levels = Levels.of(replace(whole, modality=scan.modality))
        if levels.padding is not None and levels.padding > levels.air:  # darker padding is air as it is
            whole = levels.without_padding(whole)
        whole = levels.in_hounsfield(whole)
        image, noise = _working_image(whole.cropped(box)), _noise_in(whole, layout)
        if _noise_in(image, layout) >= NOISY_HU:
            _quieten(image)
        layout = Layout(layout.prior, layout.found, image)
        ignored, values = None, layout.grid.voxels
        if scan.is_masked:
            ignored, overlay = np.zeros(values.shape, bool), Overlay.of(scan.image, layout.grid)
            overlay.paint(np.isnan(scan.image.voxels), ignored[overlay.box])
            # It is given plain tissue where the fit has a head, so that it opens no way in.
            values[ignored] = np.where(layout.filled.voxels[ignored] > 0, 0, _RANGE_HU[0])
        surfaces = Label.SOFT_TISSUE, Label.INTRACRANIAL, Label.CRANIUM, Label.MANDIBLE
        distances = together(*(partial(Distances.to, label, layout) for label in surfaces))
        if not whole.voxels.flags.forc:
            whole = whole.holding(np.ascontiguousarray(whole.voxels))
        return cls(layout, ignored, whole, box, noise, *distances)

    @property
    def own(self) -> Volume:
        """What `grid` was binned from."""
        return self.whole.cropped(self.box)

    @property
    def values(self) -> Array:
        """HU, as whole numbers."""
        return self.grid.voxels

    @property
    def voxel(self) -> float:
        """The typical size of one."""
        return float(np.prod(self.spacing) ** (1 / 3))

    @property
    def grid(self) -> Volume:
        return self.layout.grid

    @cached_property
    def spacing(self) -> Array:
        return self.grid.spacing

    @cached_property
    def marks(self) -> Landmarks:
        """In the head's frame."""
        return self.layout.prior.anatomy.landmarks(self.layout.found.fit.shape)

    def in_head_frame(self, places: Array) -> Array:
        """Right, forward and up (3, n) of the voxels at flat indices."""
        origin, *ends = self.layout.in_head_frame(self.grid.to_world(np.eye(4, 3, -1)))
        axes = np.transpose(ends - origin).astype(np.float32)
        return axes @ indices_of(places, self.values.shape) + origin.astype(np.float32)[:, None]

    @cached_property
    def to_skull(self) -> Distances:
        return self.to_cranium.nearer_of(self.to_mandible)


def _working_image(own: Volume) -> Volume:
    spacing = max(_WORKING_MM, own.spacing.min())
    while own.voxels.size / np.maximum(spacing // (own.spacing - 1e-3), 1).prod() > _MOST_VOXELS:
        spacing = (spacing // (own.spacing.min() - 1e-3) + 1) * own.spacing.min()
    image = own.binned(spacing) if spacing > 1.999 * own.spacing.min() else own
    voxels = np.empty(image.voxels.shape, np.int16)
    for index, plane in enumerate(image.voxels):
        voxels[index] = _in_range(plane)
    return image.holding(voxels)


def _in_range(values: Array) -> Array:
    """NaN is air."""
    lowest, highest = map(np.int16, _RANGE_HU)
    return np.fmin(np.fmax(values, lowest), highest).astype(np.int16, copy=False)


def _noise_in(image: Volume, layout: Layout) -> float:
    """It is high with a sharp kernel, a low dose or a cone beam."""
    middle = layout.surfaces[Label.INTRACRANIAL].vertices.mean(axis=0, keepdims=True)
    brain = _in_range(image.voxels[box_around(image, middle, _BRAIN_BOX_MM)])
    return 1.48 * float(np.median(np.abs(brain - np.median(brain)))) if brain.size else 0.0


def _quieten(image: Volume) -> None:
    """In place, by a blur of 0.7 voxel."""
    for axis in np.flatnonzero(image.spacing < _THICK_SLICES * image.spacing.min()):
        rows = np.moveaxis(image.voxels, axis, 0)
        rows[1:-1] = (rows[:-2] + rows[2:] + 2 * rows[1:-1] + 2) >> 2
