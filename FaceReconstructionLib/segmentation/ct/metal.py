"""Fillings and implants in the mouth, and the streaks that they throw across their slices."""

from dataclasses import dataclass

import numpy as np

from ...geometry.vectors import Array
from ...geometry.volume import bounding_box
from ..layout import FAR_MM
from ..masks import flooded, grown, shrunk
from ..neck import transverse_axes
from .field import Field

_METAL_HU = 2950  # above enamel; many scanners stop at 3071
_IN_JAW_MM = 5.0  # a marker on the skin or an earring is further off, and too small to streak
_SLICES_MM = 3.0  # beyond those of the metal, since a scan may have been reformatted
# How far streaks are as dark as air, as bright as compact bone, and as bright as spongy bone.
_REACHES_MM = (6.0, 30.0, 70.0)
_STEP_MM = 6.0  # a large ball is grown in such steps, which is quicker
_ON_JAW_MM, _OFF_JAW_MM = 1.5, 3.0
_TOOTH_HU, _COMPACT_HU = 1200, 600
_BASE_MM = 8.0  # streaks spare the skull base
_BAND_MM = 20.0  # the slices with streaks are seldom deeper
_STREAK_MM = 2.0  # half the width of one


@dataclass(frozen=True, eq=False)
class Streaks:
    """The masks are of the box."""

    field: Field
    box: tuple[slice, ...]
    metal: Array
    darkest: Array
    near: Array
    far: Array

    @classmethod
    def find(cls, field: Field) -> "Streaks | None":
        metal = field.values >= _METAL_HU
        if metal.any():
            metal &= (field.to_skull < _IN_JAW_MM) & (field.to_cavity >= FAR_MM)
        if not metal.any():
            return None
        is_across = np.isin(np.arange(3), transverse_axes(field.layout))
        # With a clean slice at each end.
        margins = (np.where(is_across, _REACHES_MM[-1], _SLICES_MM) // field.spacing + 2).astype(int).tolist()
        sides = zip(bounding_box(metal), margins, strict=True)
        box = tuple(slice(max(side.start - margin, 0), side.stop + margin) for side, margin in sides)
        zone = grown(metal[box], _SLICES_MM, field.spacing)
        zones, within_slices = [], np.where(is_across, field.spacing, 2 * _STEP_MM)
        for further in np.diff([_SLICES_MM, *_REACHES_MM]):
            count = int(np.ceil(further / _STEP_MM))
            for _ in range(count):
                zone = grown(zone, further / count, within_slices)
            zones.append(zone)
        return cls(field, box, metal[box], *zones)

    def clear_bone(self, bone: Array) -> None:
        """In place. Among streaks, bone must be where the fit has it, be dense, or go on in clean slices."""
        field, own = self.field, bone[self.box]
        values, spacing = field.values[self.box], field.spacing
        kept = ~self.far | (field.to_skull[self.box] < _ON_JAW_MM) | (field.to_cavity[self.box] < _BASE_MM)
        teeth = flooded(own & kept, values > _TOOTH_HU, _OFF_JAW_MM, spacing)
        spine = grown(own & (values > _COMPACT_HU), _STREAK_MM, spacing)
        only_through = np.where(np.isin(np.arange(3), transverse_axes(field.layout)), np.inf, spacing)
        spine |= flooded(own & ~self.far, own, _BAND_MM, only_through)
        own &= kept | teeth | (spine & ~self.near) | self.metal

    def clear_air(self, air: Array) -> None:
        """In place. Among streaks, air must be wider than they are, or go on in clean slices."""
        spacing, own = self.field.spacing, air[self.box]
        sure = (own & ~self.near) | shrunk(own, _STREAK_MM, spacing)
        own &= grown(sure, 1.5 * _STREAK_MM, spacing) & ~self.darkest
