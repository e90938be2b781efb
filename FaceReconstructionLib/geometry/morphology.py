"""Growing and shrinking masks by a ball whose radius is in millimetres."""

from scipy import ndimage

from .vectors import Array


def dilated(mask: Array, radius: float, spacing: float) -> Array:
    return ndimage.distance_transform_edt(~mask, spacing) <= radius


def closed(mask: Array, radius: float, spacing: float) -> Array:
    return ~dilated(~dilated(mask, radius, spacing), radius, spacing)
