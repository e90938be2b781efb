"""The finest structure of an image. Software that paints over part of a scan cannot keep it as it was."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from ..geometry.vectors import Array
from ..geometry.volume import Volume

# Against the brain. A real face has 1 to 5 times its grain; a blurred, blocky or constant one a tenth.
_FAINT, _MOSTLY = 0.3, 0.75
_LOUD = 4.0
_WHITE = 1.5  # grain over the differences across a cube: 2 in white noise, and less than 1 in anatomy
_LEAST_SAMPLES = 50
_ROUNDING = 2e-3  # a phantom has no more grain than this, and the smoothest real MR ten times as much


@dataclass(frozen=True, eq=False)
class Grain:
    """The mixed third difference in cubes of eight voxels, which edges and slopes hardly have."""

    image: Volume
    usual: float  # NaN if the brain shows none to compare with; then nothing is foreign

    @classmethod
    def of(cls, image: Volume, brain: Array) -> "Grain":
        """`brain` (n, 3) are points where the scan is surely as it was taken."""
        grain = _cubes(image, brain[np.isfinite(image.sample(brain))])[0]
        usual = float(np.percentile(grain, 60)) if len(grain) >= _LEAST_SAMPLES else 0.0
        return cls(image, usual if usual > _ROUNDING else np.nan)

    def is_foreign(self, places: Array, size: int | tuple[int, ...]) -> Array:
        """Where it is far fainter than usual, or is loud noise. Each of `places` (i, j, k, 3) is judged
        with those in a block of `size` around it."""
        grain, across = (np.nan_to_num(each, nan=self.usual) for each in _cubes(self.image, places))
        faint, grain, across = (
            ndimage.uniform_filter(each, size, np.float32)
            for each in ((grain < _FAINT * self.usual).astype(np.float32), grain, across)
        )
        return (faint > _MOSTLY) | ((grain > _LOUD * self.usual) & (grain > _WHITE * across))


def _cubes(image: Volume, points: Array) -> tuple[Array, Array]:
    """For the cube at each point: its grain, and the mean difference along its four diagonals."""
    first = np.clip(np.floor(image.to_index(points)).astype(int), 0, np.array(image.voxels.shape) - 2)
    i, j, k = np.moveaxis(first, -1, 0)
    corners = np.stack([image.voxels[i + a, j + b, k + c] for a, b, c in product((0, 1), repeat=3)])
    grain = np.tensordot(np.array([1, -1, -1, 1, -1, 1, 1, -1], np.float32), corners, 1)
    return np.abs(grain), np.abs(corners[:4] - corners[:3:-1]).mean(axis=0)
