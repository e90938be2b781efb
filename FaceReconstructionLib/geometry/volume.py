"""3D images placed in space."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..threads import in_chunks
from .record import Coverage
from .surface import Surface
from .trilinear import CHUNK, Trilinear
from .vectors import Array, length, unit

_SAME_GRID_MM = 1e-3


class FlatGridError(InputError):
    """Readers catch it, to name their file."""


@dataclass(frozen=True, eq=False)
class Forms:
    """How a NIfTI's header placed its voxels, to be written again as it was. A form may be absent."""

    steps: Array
    units: int
    qform: Array | None
    qform_code: int
    sform: Array | None
    sform_code: int


@dataclass(frozen=True, eq=False)
class Volume:
    """A 3D image placed in space. Each method gives a new one, with the same marks.

    Attributes:
        voxels: (i, j, k) values. The axes may be in any order, as long as `affine` agrees.
        affine: (4, 4), from an index into `voxels` to RAS millimetres.
        defaced: Whether it is labels of a scan whose face was removed. No face is predicted from it.
        notes: What had to be decided in reading it.
        modality: "CT" or "MR", where the file's header says so.
        coverage: For a fit's labels, where the scan held data. None for a volume that is all data.
        forms: The qform and sform of the NIfTI that it was read from, while it is on that grid.

    Raises:
        InputError: An array has the wrong shape, or the axes span no volume.

    Example:
        ```python
        image = nibabel.load("head.nii.gz")
        fr.fit(fr.Volume(image.get_fdata(), image.affine))
        ```
    """

    voxels: Array
    affine: Array
    defaced: bool = False
    notes: tuple[str, ...] = ()
    modality: str | None = None
    coverage: Coverage | None = None
    forms: Forms | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "voxels", np.asarray(self.voxels))
        object.__setattr__(self, "affine", np.asarray(self.affine))
        if self.voxels.ndim != 3 or self.affine.shape != (4, 4):
            raise InputError(
                f"A volume needs 3D voxels and a 4 x 4 matrix, but got shapes {self.voxels.shape} "
                f"and {self.affine.shape}."
            )
        if not (np.isfinite(self.affine).all() and np.linalg.det(self.affine)):
            raise FlatGridError("A volume's matrix must be finite, with axes that span a volume.")

    def __repr__(self) -> str:
        size = " x ".join(map(str, self.voxels.shape))
        spacing = " x ".join(f"{side:.3g}" for side in self.spacing)
        return f"<Volume: {size} voxels of {spacing} mm, {self.voxels.dtype}>"

    @classmethod
    def around(cls, points: Array, spacing: float, margin: float) -> "Volume":
        """An empty, axis-aligned grid that holds the points."""
        low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
        affine = np.diag([spacing, spacing, spacing, 1.0])
        affine[:3, 3] = low
        return cls(np.zeros(np.ceil((high - low) / spacing).astype(int) + 1, np.uint8), affine)

    def holding(self, voxels: Array) -> "Volume":
        """With other values on the same grid."""
        return replace(self, voxels=voxels)

    def regridded(self, voxels: Array, affine: Array) -> "Volume":
        """The same thing in the same place, on another grid."""
        return replace(self, voxels=voxels, affine=affine, forms=None)

    def with_marks_of(self, skull: Surface) -> "Volume":
        """For labels that have no record, as in version 0.1: that of the skull that was fitted with them."""
        labels = replace(self, defaced=self.defaced or skull.defaced)
        if labels.coverage is not None or skull.record is None:
            return labels
        return replace(labels, coverage=Coverage.near(skull.vertices, skull.record))

    def moved_by(self, matrix: Array) -> "Volume":
        """Taken elsewhere by a (4, 4) matrix in RAS millimetres."""
        coverage = self.coverage and self.coverage.moved_by(matrix)
        return replace(self, affine=matrix @ self.affine, coverage=coverage, forms=None)

    @property
    def spacing(self) -> Array:
        """(3,) millimetres between voxels, along each axis of the array."""
        return length(self.affine[:3, :3].T)

    def has_grid_of(self, other: "Volume") -> bool:
        """Whether each voxel of the two is in the same place."""
        is_aligned = np.allclose(self.affine, other.affine, rtol=0, atol=_SAME_GRID_MM)
        return is_aligned and self.voxels.shape == other.voxels.shape

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self.affine)

    def to_world(self, indices: Array) -> Array:
        """RAS millimetres (..., 3) of indices (..., 3), which may be fractions."""
        return indices @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_index(self, points: Array) -> Array:
        """Fractional indices (..., 3) of points (..., 3) in RAS millimetres."""
        return points @ self._inverse[:3, :3].T + self._inverse[:3, 3]

    def positions(self) -> Array:
        """The centre of every voxel, (i, j, k, 3)."""
        i, j, k = (
            np.arange(size)[:, None] * step
            for size, step in zip(self.voxels.shape, self.affine[:3, :3].T, strict=True)
        )
        rows = (i[:, None] + j + self.affine[:3, 3]).reshape(-1, 3)
        return (np.tile(rows, len(k)) + k.ravel()).reshape(*self.voxels.shape, 3)

    def covers(self, points: Array) -> Array:
        """Which points (..., 3) lie between the centres of the outermost voxels."""
        ends = np.array(self.voxels.shape)[:, None] - 0.999
        return self._at(points, lambda indices: ((indices > -1e-3) & (indices < ends)).all(axis=0))

    def sample(self, points: Array, outside: float = np.nan) -> Array:
        """Trilinear values at points (..., 3)."""
        return self._at(points, partial(Trilinear(self.voxels), outside=outside))

    def _at(self, points: Array, read: Callable[[Array], Array]) -> Array:
        """What `read` gives for the indices (3, n) of points (..., 3)."""
        rows, turn, shift = np.reshape(points, (-1, 3)), self._inverse[:3, :3], self._inverse[:3, 3:]
        values = in_chunks(lambda some: read(turn @ rows[some].T + shift), len(rows), CHUNK)
        return values.reshape(np.shape(points)[:-1])

    def profiles(self, points: Array, directions: Array, offsets: Array) -> Array:
        """Values (n, offsets) along a line through each point; NaN beyond the volume."""
        starts, steps = np.broadcast_arrays(self.to_index(points).T, self._inverse[:3, :3] @ directions.T)
        read = Trilinear(self.voxels)

        def lines(some: slice) -> Array:
            indices = np.multiply(steps[:, some, None], offsets, order="C")
            indices += starts[:, some, None]
            return read(indices.reshape(3, -1), np.nan).reshape(indices.shape[1:])

        return in_chunks(lines, len(points), CHUNK // max(len(offsets), 1) + 1)

    def downhill(self, points: Array, step: float) -> Array:
        """The unit direction in which the image falls fastest, by differences over `step` mm."""
        last = np.array(self.voxels.shape) - 1
        strides = np.diag(np.maximum(step / self.spacing, 0.5))
        indices = self.to_index(points)[:, None]
        ahead, behind = (np.clip(indices + sign * strides, 0, last) for sign in (1, -1))
        read = Trilinear(self.voxels)
        fall = read(behind.reshape(-1, 3).T, 0) - read(ahead.reshape(-1, 3).T, 0)
        slopes = fall.reshape(-1, 3) / np.maximum(length(ahead - behind), 1e-6)
        return unit(slopes @ self._inverse[:3, :3])

    def cropped(self, box: tuple[slice, ...]) -> "Volume":
        """A view of the voxels in a box: one slice for each axis, with its start given."""
        affine = self.affine.copy()
        affine[:3, 3] = self.to_world(np.array([side.start for side in box]))
        return self.regridded(self.voxels[box], affine)

    def binned(self, spacing: float, missing: float | None = None) -> "Volume":
        """As floats, with whole voxels averaged along each axis until they are up to `spacing` apart.

        Where one of them has the value `missing`, the mean is NaN.
        """
        if abs(self.voxels.strides[0]) < abs(self.voxels.strides[2]):  # as from nibabel: its planes lie last
            turned = Volume(self.voxels.T, self.affine[:, [2, 1, 0, 3]]).binned(spacing, missing)
            return self.regridded(np.ascontiguousarray(turned.voxels.T), turned.affine[:, [2, 1, 0, 3]])
        factors = np.clip(np.floor(spacing / self.spacing + 1e-3), 1, self.voxels.shape).astype(int)
        voxels = self.voxels
        if factors.max() > 1 or missing is not None:
            voxels = np.empty(self.voxels.shape // factors, np.float32)
            for index in range(len(voxels)):  # a plane at a time, so that a fine scan is never all floats
                planes = self.voxels[index * factors[0] : (index + 1) * factors[0]]
                voxels[index] = _over_blocks(np.add, planes, factors, np.float32) / int(factors.prod())
                if missing is not None:
                    is_missing = planes == planes.dtype.type(missing)
                    voxels[index, _over_blocks(np.logical_or, is_missing, factors, bool)] = np.nan
        scaling = np.diag([*factors, 1.0])
        scaling[:3, 3] = (factors - 1) / 2
        return self.regridded(np.ascontiguousarray(voxels, np.float32), self.affine @ scaling)

    def refined(self, spacing: float) -> "Volume":
        """Interpolated linearly along each axis whose voxels are more than `spacing` apart."""
        voxels, steps = self.voxels, np.ones(4)
        for axis, size in enumerate(voxels.shape):
            count = round((size - 1) * self.spacing[axis] / spacing) + 1
            if count > size:
                at, steps[axis] = np.linspace(0, size - 1, count, retstep=True)
                below = np.minimum(at.astype(int), size - 2)
                share = (at - below).astype(np.float32)[:, None, None]
                rows = np.moveaxis(voxels, axis, 0)
                voxels = np.moveaxis(rows[below] * (1 - share) + rows[below + 1] * share, 0, axis)
        return self.regridded(np.ascontiguousarray(voxels), self.affine @ np.diag(steps))

    def resampled_like(self, grid: "Volume") -> "Volume":
        """On another volume's grid, by the nearest voxel, as labels need. It is zero beyond this one."""
        to_own = self._inverse @ grid.affine
        voxels = ndimage.affine_transform(
            self.voxels, to_own, output_shape=grid.voxels.shape, order=0, mode="grid-constant"
        )
        return self.regridded(voxels, grid.affine)

    def interpolated_on(self, grid: "Volume", outside: float = 0.0, nearest: bool = False) -> "Volume":
        """On another volume's grid, as trilinear floats, or as the `nearest` voxel's own value."""
        import SimpleITK as sitk  # several times faster at this than SciPy

        to_own = (self._inverse @ grid.affine)[[2, 1, 0]][:, [2, 1, 0, 3]]
        transform = sitk.AffineTransform(to_own[:, :3].ravel().tolist(), to_own[:, 3].tolist())
        image = sitk.GetImageFromArray(self.voxels if nearest else self.voxels.astype(np.float32, copy=False))
        size, method = grid.voxels.shape[::-1], sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear
        moved = sitk.Resample(image, size, transform, method, defaultPixelValue=outside)
        return self.regridded(sitk.GetArrayFromImage(moved), grid.affine)

    def blurred(self, sigma: float) -> "Volume":
        """By a Gaussian whose SD is `sigma` millimetres."""
        return self.holding(ndimage.gaussian_filter(self.voxels, sigma / self.spacing, output=np.float32))


def _over_blocks(join: np.ufunc, planes: Array, factors: Array, kind: type) -> Array:
    """Planes joined into one, and then its rows and its columns in blocks. What is left over is dropped."""
    joined = join.reduce(planes, dtype=kind)
    for factor in factors[1:]:
        end = len(joined) // factor * factor
        joined = reduce(join, (joined[first:end:factor] for first in range(factor))).T
    return joined


def bounding_box(mask: Array, margin: int = 0) -> tuple[slice, ...]:
    """The slices that hold every true voxel of a mask that has some."""
    box = []
    for axis, size in enumerate(mask.shape):
        used = np.flatnonzero(mask.any(axis=tuple(other for other in range(3) if other != axis)))
        box.append(slice(max(used[0] - margin, 0), min(used[-1] + 1 + margin, size)))
    return tuple(box)


def large_components(mask: Array, share: float = 1.0) -> Array:
    """The connected regions with at least this share of the largest one's voxels."""
    labels = ndimage.label(mask)[0]
    sizes = np.bincount(labels[mask], minlength=1)
    return mask & (sizes >= share * sizes.max()).take(labels)
