"""MP2RAGE is a ratio of two images, so where there is no signal it has loud noise instead of black."""

import numpy as np
from scipy import ndimage

from ..geometry.vectors import Array
from ..geometry.volume import Volume


def denoise_mp2rage(image: Volume) -> Volume:
    """Any other image is returned as it is."""
    voxels = image.voxels
    ends = [(slice(0, max(size // 10, 3)), slice(-max(size // 10, 3), None)) for size in voxels.shape]
    corners = [voxels[a, b, c] for a in ends[0] for b in ends[1] for c in ends[2]]
    low, high = np.percentile(voxels[::4, ::4, ::4], [1, 99])
    loudness = np.median([np.abs(np.diff(corner, axis=image.spacing.argmin())).mean() for corner in corners])
    if loudness <= 0.07 * (high - low):
        return image
    # Edges are rough across themselves alone, and noise in every direction.
    roughness = np.minimum.reduce([ndimage.uniform_filter(_jumps(voxels, axis), 3) for axis in range(3)])
    tissue = ndimage.uniform_filter((roughness < 0.45 * loudness).astype(np.float32), 3) > 0.5
    return image.holding(np.where(tissue, voxels, np.float32(low)))


def _jumps(voxels: Array, axis: int) -> Array:
    return np.abs(ndimage.correlate1d(voxels, [0.6, -1.2, 0.6], axis))
