"""An MR whose air is not black, but loud with noise."""

import numpy as np
from scipy import ndimage

from ..geometry.vectors import Array
from ..geometry.volume import Volume

_LOUD = 0.07  # the step between voxels of air, as a share of the range of values
_QUIETER = 0.45  # than the air, as the tissue of an MP2RAGE is
_LEAST_TISSUE = 0.02  # of the volume
_BLUR_VOXELS = 0.4  # where the air is just loud, and in proportion beyond that


def denoise(image: Volume) -> Volume:
    """An image with quiet air is returned as it is."""
    voxels = image.voxels
    ends = [(slice(0, max(size // 10, 3)), slice(-max(size // 10, 3), None)) for size in voxels.shape]
    corners = [voxels[a, b, c] for a in ends[0] for b in ends[1] for c in ends[2]]
    low, high = np.percentile(voxels[::4, ::4, ::4], [1, 99])
    loudness = np.median([np.abs(np.diff(corner, axis=image.spacing.argmin())).mean() for corner in corners])
    if high == low or loudness <= _LOUD * (high - low):
        return image
    # Edges are rough across themselves alone, and noise in every direction.
    roughness = np.minimum.reduce([ndimage.uniform_filter(_jumps(voxels, axis), 3) for axis in range(3)])
    quiet = ndimage.uniform_filter((roughness < _QUIETER * loudness).astype(np.float32), 3) > 0.5
    if quiet.mean() > _LEAST_TISSUE:  # MP2RAGE is a ratio of two images, and loud only where it has no signal
        return image.holding(np.where(quiet, voxels, np.float32(low)))
    return _without_rician_floor(image, corners, _BLUR_VOXELS * loudness / (_LOUD * (high - low)))


def _without_rician_floor(image: Volume, air: list[Array], blur_voxels: float) -> Volume:
    """Noise adds the same to the square of a magnitude image everywhere (Gudbjartsson and Patz 1995)."""
    black = image.voxels.min()
    floor = np.float32(np.median([corner.mean() for corner in air]) - black)
    smooth = image.blurred(blur_voxels * image.spacing.min()).voxels - black
    return image.holding(np.sqrt(np.maximum(np.square(smooth) - floor**2, 0)))


def _jumps(voxels: Array, axis: int) -> Array:
    return np.abs(ndimage.correlate1d(voxels, [0.6, -1.2, 0.6], axis))
