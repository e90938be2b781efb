"""A CT beside its fit, on the grid where the labels are decided."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry.landmarks import Landmarks
from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...imaging.modality import Levels
from ...imaging.scan import CTScan
from ..labels import Label, box_around
from ..layout import FAR_MM, Layout, Overlay
from ..masks import grown, positions_of

AIR_HU = -450.0  # half way from air to tissue
_METAL_HU = 2950.0  # above enamel; many scanners stop at 3071
_STREAKS_MM = 30.0  # how far from metal its streaks are as bright as bone
_WORKING_MM = 1.25  # finer voxels are binned, and have their say afterwards
_MOST_VOXELS = 16_000_000  # a head at 1 mm, with room to spare
_NOISY_HU = 35.0  # an SD at which single voxels of soft tissue pass for thin bone
_QUIETING = 0.7  # the SD of the blur that then quietens them, in voxels
_BRAIN_BOX_MM = 15.0


@dataclass(frozen=True, eq=False)
class Field:
    """All masks and distances here are on the grid of `layout`."""

    layout: Layout
    known: Array  # false where the scan is to be ignored
    own: Volume  # in HU, at the scan's own resolution
    box: tuple[slice, ...]  # where `own` lies in the scan as it was given
    is_dry: bool  # a skull with no flesh on it

    @classmethod
    def of(cls, layout: Layout, scan: CTScan) -> "Field":
        box, levels = Overlay.of(scan.image, layout.grid).box, Levels.of(layout.grid)
        own = levels.in_hounsfield(levels.without_padding(layout.grid).cropped(box))
        own = _quietened(own.holding(np.fmax(own.voxels, np.int16(-1000))), layout)
        image = own.binned(_WORKING_MM)
        while image.voxels.size > _MOST_VOXELS:
            image = image.binned(2 * image.spacing.min())
        known, overlay = np.ones(image.voxels.shape, bool), Overlay.of(scan.image, image)
        known[overlay.box] = overlay(np.isfinite(scan.image.voxels))
        # What is ignored is given plain tissue where the fit has a head, so that it opens no way in.
        if not known.all():
            image = image.holding(np.where(known, image.voxels, np.float32(-1000)))
            image.voxels[~known & (Layout(layout.prior, layout.found, image).filled.voxels > 0)] = 0
        return cls(Layout(layout.prior, layout.found, image), known, own, box, levels.is_dry)

    @property
    def values(self) -> Array:
        """HU."""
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

    @cached_property
    def to_skin(self) -> Array:
        return self._distances(Label.SOFT_TISSUE)

    @cached_property
    def to_cavity(self) -> Array:
        return self._distances(Label.INTRACRANIAL)

    @cached_property
    def to_cranium(self) -> Array:
        return self._distances(Label.CRANIUM)

    @cached_property
    def to_mandible(self) -> Array:
        return self._distances(Label.MANDIBLE)

    @cached_property
    def to_skull(self) -> Array:
        return np.minimum(self.to_cranium, self.to_mandible)

    def _distances(self, label: Label) -> Array:
        distances, box = np.full(self.values.shape, FAR_MM, np.float32), self.layout.box(label, FAR_MM)
        distances[box] = self.layout.distance_in(label, box)
        return distances

    @cached_property
    def metal(self) -> Array:
        """Fillings and implants in the mouth. A marker on the skin or an earring is too small to streak."""
        return (self.values >= _METAL_HU) & (self.to_skull < _STREAKS_MM / 6) & (self.to_cavity >= FAR_MM)

    def near_metal(self, reach: float = _STREAKS_MM) -> Array:
        near = np.zeros(self.values.shape, bool)
        if self.metal.any():
            box = box_around(self.grid, positions_of(self.metal, self.grid), reach)
            near[box] = self.metal[box]
            for _ in range(int(np.ceil(reach / 6))):
                near[box] = grown(near[box], reach / np.ceil(reach / 6), self.spacing)
        return near


def _quietened(image: Volume, layout: Layout) -> Volume:
    """Blurred a little if the brain is noisy, as with a sharp kernel, a low dose or a cone beam."""

    middle = layout.surfaces[Label.INTRACRANIAL].vertices.mean(axis=0, keepdims=True)
    brain = image.voxels[box_around(image, middle, _BRAIN_BOX_MM)]
    if not brain.size or 1.48 * np.median(np.abs(brain - np.median(brain))) < _NOISY_HU:
        return image
    return image.blurred(_QUIETING * image.spacing.min())
