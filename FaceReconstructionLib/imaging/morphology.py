"""Growing and shrinking masks by a ball whose radius is in millimetres."""

import SimpleITK as sitk

from ..geometry.vectors import Array


def dilated(mask: Array, radius: float, spacing: float) -> Array:
    # Several times faster than SciPy's transform, and as exact.
    squared = sitk.SignedMaurerDistanceMap(sitk.GetImageFromArray(mask.astype("uint8")), squaredDistance=True)
    return sitk.GetArrayViewFromImage(squared) <= (radius / spacing) ** 2


def closed(mask: Array, radius: float, spacing: float) -> Array:
    return ~dilated(~dilated(mask, radius, spacing), radius, spacing)
