"""White matter, grey matter and fluid inside the intracranial space of an MR.

Their brightnesses and a smooth bias field are learnt from a sample of the scan itself, as a mixture of
Gaussians (Van Leemput et al., IEEE Transactions on Medical Imaging 18:897, 1999). Each voxel is then what
fills most of it. The priors are the depth under the bone, and where the deep nuclei and the brain stem lie.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import SimpleITK as sitk
from numpy.polynomial import legendre
from scipy import ndimage

from ..errors import InputError
from ..geometry.vectors import Array, length
from ..geometry.volume import Volume
from .masks import flooded, grown, shrunk, touching


class Matter(IntEnum):
    WHITE = 1
    GREY = 2
    CSF = 3


# Roughly how much there is of each `Matter` at these depths.
_DEPTHS_MM = (1, 4, 8, 15, 25)
_SHARES = ((0.02, 0.08, 0.3, 0.5, 0.6), (0.38, 0.72, 0.6, 0.42, 0.3), (0.6, 0.2, 0.1, 0.08, 0.1))
_UNSEEN_FLUID_MM, _UNSEEN_GREY_MM = 2.0, 13.0  # where those cross
# What each Gaussian holds of each `Matter`. Without the mixed ones, they would be taken for tissues.
_MIXES = np.array([np.interp(np.arange(0, 2.1, 0.25), range(3), pure) for pure in np.eye(3)]).T
_MIXED_WEIGHT = 0.25
_WET_SPREAD = 0.125  # of the way from grey matter to fluid: half the step between two mixes
# A young brain has too little pure fluid to make a peak, so it is taken at this end of the deep values.
_FLUID_PERCENTILE, _FLUID_DEPTH_MM, _BRIGHT_FLUID = 2.0, 5.0, ("T2", "PD")
_PURE_FLUID = 0.8  # of the way from grey matter to that end
_FLUID_EDGE = 0.4  # of the way to fluid. Under a half, since a sulcus holds vessels and membranes too
_BRIGHT_GREY = ("T2", "PD", "FLAIR")  # brighter than white matter
_SAMPLES, _FEWEST_SAMPLES = 16_000, 500
# Of the bias in each round. A supple field from the start would take the white core for a bias.
_BIAS_DEGREE = 4
_SCHEDULE = [1] * 4 + [2] * 6 + [_BIAS_DEGREE] * 10
_BIAS_RIDGE = 1e-5  # holds the field level where a cropped scan says nothing of it
_NOISE_PERCENTILE = 35  # of the finest detail. The rest of it is mostly edges
_QUIET = 0.085  # noise, over the spread of the values. Beyond it, ever more of the detail is taken off
_PRIOR_MM = 3.0  # the priors are smooth, so they are worked out on a grid this coarse
_MENINGES_MM = 3.0  # from the bone: dura, veins and marrow here can be as bright as brain
_CORTEX_MM, _VEINS_MM = 7.0, 12.0  # further from white matter, and this near bone and midline, grey is a vein
_TENTORIUM_MM = 35.0  # in the model's frame. The cerebellum's white matter is too fine to go by
# Ellipsoids on the right of the model's frame: centre, radii, and how far the boundary between grey and white
# moves towards white there. The nuclei hold myelin, and the brain stem holds nuclei.
_DEEP_PARTS = (
    ((10, 6, 65), (12, 17, 12), 0.45),  # thalamus
    ((11, 33, 72), (8, 18, 13), 0.25),  # caudate
    ((24, 27, 63), (9, 19, 12), 0.3),  # putamen
    ((0, 6, 33), (15, 14, 22), -0.6),  # pons and midbrain
    ((0, -6, 2), (10, 11, 18), -0.6),  # medulla
    ((22, -32, 20), (32, 22, 22), 0.15),  # the cerebellum's cortex, whose folia blur with their white cores
)
_IRON = 5.0  # in a T2 it makes the nuclei darker than white matter, so their place counts this much more
_VOID = 0.6  # of white matter in a T2: anything darker is dura or flowing blood
_PART_EDGE = 0.4  # of its radius, over which each fades out
_SLIGHT_LEANING = 0.2  # any more, and a voxel would mislead the mixture


@dataclass(frozen=True, eq=False)
class _Priors:
    """On every few voxels of the image."""

    strides: Array
    depths: Array  # under the bone, in mm
    leaning: Array  # as in `_DEEP_PARTS`
    by_veins: Array  # where the sagittal sinus may be

    @classmethod
    def of(cls, image: Volume, cavity: Array, to_model: Callable[[Array], Array]) -> "_Priors":
        strides = np.maximum(np.round(_PRIOR_MM / image.spacing), 1).astype(int)
        outside = ~cavity[:: strides[0], :: strides[1], :: strides[2]]
        grid = Volume(outside, image.affine @ np.diag([*strides, 1]))
        mask = sitk.GetImageFromArray(outside.view(np.uint8))
        mask.SetSpacing(grid.spacing[::-1].tolist())
        distances = sitk.SignedMaurerDistanceMap(mask, squaredDistance=False, useImageSpacing=True)
        depths = np.clip(sitk.GetArrayFromImage(distances) - 1, 0, _DEPTHS_MM[-1])
        places = to_model(grid.positions().reshape(-1, 3)).reshape(*outside.shape, 3).astype(np.float32)
        places[..., 0] = np.abs(places[..., 0])
        leaning = np.zeros_like(depths)
        for centre, radii, amount in _DEEP_PARTS:
            out = length((places - np.array(centre, np.float32)) / np.array(radii, np.float32))
            leaning += amount * np.clip(0.5 + (1 - out) / _PART_EDGE, 0, 1)
        by_veins = (depths < _VEINS_MM) & (places[..., 0] < _VEINS_MM) & (places[..., 2] > _TENTORIUM_MM)
        return cls(strides, depths, leaning, by_veins)

    def at(self, values: Array, indices: tuple[Array, ...]) -> Array:
        return ndimage.map_coordinates(values, indices / self.strides[:, None], order=1, mode="nearest")

    def spread(self, values: Array, shape: tuple[int, ...]) -> Array:
        """Interpolated at every voxel."""
        weights = [
            np.maximum(1 - np.abs((np.arange(size) / stride).clip(max=few - 1)[:, None] - np.arange(few)), 0)
            for size, stride, few in zip(shape, self.strides, values.shape, strict=True)
        ]
        return _along_axes(values, weights)


def _along_axes(table: Array, matrices: list[Array]) -> Array:
    """Each axis of the table multiplied by its matrix (new size, old size)."""
    first, second, third = (matrix.astype(np.float32) for matrix in matrices)
    return np.tensordot(first, second @ (table.astype(np.float32) @ third.T), 1)


def brain_matter(image: Volume, cavity: Array, weighting: str, to_model: Callable[[Array], Array]) -> Array:
    """The `Matter` of each voxel in the mask `cavity`, and 0 elsewhere. Fluid parts the brain from its wall.

    It is 0 too for a voxel of that wall that has too little signal to be mostly fluid. Where the image is
    NaN, the depth alone decides. An unknown weighting is taken for T1.
    """
    spacing, shape, seen = image.spacing, cavity.shape, np.isfinite(image.voxels)
    within, priors = ~_around(~cavity), _Priors.of(image, cavity, to_model)  # the scan's edge is no wall
    usable = np.flatnonzero(within & seen)
    samples = np.unravel_index(usable[:: len(usable) // _SAMPLES + 1], shape)
    is_plain = np.abs(priors.at(priors.leaning, samples)) < _SLIGHT_LEANING
    samples = tuple(row[is_plain] for row in samples)
    values = image.voxels[samples]
    if len(values) < _FEWEST_SAMPLES or not np.ptp(np.percentile(values, [25, 75])):
        raise InputError("The scan shows too little of the brain to tell its tissues apart.")
    even = _denoised(np.where(seen, image.voxels, np.median(values)), spacing, samples)
    even, (white, grey, fluid) = _mixture(even, samples, priors.at(priors.depths, samples), weighting)

    # In a FLAIR, fluid lies beyond white matter and not beyond grey.
    beside = grey if abs(fluid - grey) < abs(fluid - white) else white
    fluid_edge = beside + _FLUID_EDGE * (fluid - beside)
    brain = within & (even > fluid_edge if fluid < beside else even < fluid_edge)
    leaning = priors.leaning
    if white < grey:
        leaning = np.where(leaning > _SLIGHT_LEANING, _IRON * leaning, leaning)
    white_edge = priors.spread(grey + (0.5 + leaning) * (white - grey), shape)
    is_white = even > white_edge if white > grey else even < white_edge
    if not seen[cavity].all():
        depths = priors.spread(priors.depths, shape)
        np.copyto(brain, within & (depths > _UNSEEN_FLUID_MM), where=~seen)
        np.copyto(is_white, depths > _UNSEEN_GREY_MM, where=~seen)

    # Near the wall, only what is thick and joined to the brain is brain, and that is its cortex.
    is_deep = shrunk(cavity, _MENINGES_MM, spacing)
    is_white &= brain & is_deep
    if beside == white:  # the edge of every sulcus passes through its brightness
        is_white &= ~touching(~brain) | touching(is_white & ~_around(~brain))
    by_veins = priors.spread(priors.by_veins, shape) > 0.5
    if white < grey < fluid:
        brain &= (even > _VOID * white) | (is_deep & ~by_veins)
    brain &= ~(by_veins & seen) | flooded(is_white & ~touching(~brain), brain, _CORTEX_MM, spacing)
    thick = ~touching(~brain)
    brain &= is_deep | _around(flooded(thick & is_deep, thick, _MENINGES_MM, spacing))
    filled = within | _around(brain) | (cavity & (even > min(fluid, white) / 2))
    return np.uint8(Matter.CSF) * filled - brain.view(np.uint8) - (brain & is_white).view(np.uint8)


def _around(mask: Array) -> Array:
    """With every voxel that shares a corner with it."""
    return grown(mask, np.sqrt(3), np.ones(3))


def _denoised(voxels: Array, spacing: Array, samples: tuple[Array, ...]) -> Array:
    """By soft thresholding of the finest detail. Blurring would close sulci and thin gyri."""
    detail = voxels.copy()
    for axis in np.flatnonzero(spacing < 2 * spacing.min()):  # not across thick slices
        rows = np.moveaxis(detail, axis, 0)
        pairs = rows[1:] + rows[:-1]
        np.add(pairs[1:], pairs[:-1], out=rows[1:-1])
        rows[1:-1] *= 0.25
    contrast = np.ptp(np.percentile(detail[samples], [25, 75]))
    np.subtract(voxels, detail, out=detail)
    noise = np.percentile(np.abs(detail[samples]), _NOISE_PERCENTILE)
    most = noise * max(1, (noise / max(contrast, noise / 2, 1e-30) / _QUIET) ** 2)
    return np.subtract(voxels, detail.clip(-most, most, out=detail), out=detail)


def _mixture(voxels: Array, samples: tuple[Array, ...], depths: Array, weighting: str) -> tuple[Array, Array]:
    """The image without its bias, and the mean of each `Matter`."""
    values = voxels[samples].astype(float)
    black, brightest = min(np.percentile(values, 0.1), 0), np.percentile(values, 99.5)
    unit = brightest - black
    values = ((np.minimum(values, brightest) - black) / unit).astype(np.float32)
    is_deep = depths >= min(_FLUID_DEPTH_MM, np.median(depths))
    priors = np.exp(_MIXES @ np.log([np.interp(depths, _DEPTHS_MM, shares) for shares in _SHARES]))
    priors[_MIXES.max(axis=1) < 1] *= _MIXED_WEIGHT
    priors, is_dry = priors.astype(np.float32), _MIXES[:, 2] == 0

    axes = [legendre.legvander(np.linspace(-1, 1, size), _BIAS_DEGREE) for size in voxels.shape]
    degrees = np.argwhere(np.indices((_BIAS_DEGREE + 1,) * 3).sum(axis=0) <= _BIAS_DEGREE)
    degrees = degrees[np.argsort(degrees.sum(axis=1), kind="stable")]
    basis = np.ones((len(degrees), len(values)), np.float32)
    for polynomials, places, own in zip(axes, samples, degrees.T, strict=True):
        basis *= polynomials.T[own].astype(np.float32).take(places, axis=1)

    white_and_grey = [20, 60] if weighting in _BRIGHT_GREY else [85, 40]
    fluid = 100 - _FLUID_PERCENTILE if weighting in _BRIGHT_FLUID else _FLUID_PERCENTILE
    means = np.percentile(values, [*white_and_grey, fluid]).astype(np.float32)
    least_variance = 1e-4 * values.var()
    variance = ((means[0] - means[1]) / 4) ** 2 + least_variance
    weights, even, mixes = np.zeros(len(degrees), np.float32), values, _MIXES.astype(np.float32)
    for degree in _SCHEDULE:
        # The Gaussians that hold fluid are far apart, and each stands for all the mixes around its own.
        spreads = np.where(is_dry, 1, 1 + (_WET_SPREAD * (means[2] - means[1])) ** 2 / variance)[:, None]
        misfits = (even - (mixes @ means)[:, None]) ** 2 / (2 * variance * spreads) + np.log(spreads) / 2
        shares = priors * np.exp(np.maximum(misfits.min(axis=0) - misfits, -30))  # subnormal numbers are slow
        shares /= shares.sum(axis=0)
        deep = even[is_deep]
        end = np.percentile(deep, fluid)
        means[2] = np.median(
            deep[(deep - means[1]) * np.sign(end - means[1]) >= _PURE_FLUID * abs(end - means[1])]
        )
        shares /= spreads
        solid, totals = _MIXES[:, :2], shares.sum(axis=1)
        rest = shares @ even - totals * _MIXES[:, 2] * means[2]
        means[:2] = np.linalg.solve((solid.T * totals) @ solid, solid.T @ rest)
        levels = mixes @ means
        dry = shares[is_dry]  # fluid has no one value to scatter about
        variance = max((dry * (even - levels[is_dry, None]) ** 2).sum() / dry.sum(), least_variance)
        # One Gauss-Newton step, for the terms that are free by now.
        terms, trust = basis[: np.count_nonzero(degrees.sum(axis=1) <= degree)], levels**2 @ shares
        normal = (terms * trust) @ terms.T + _BIAS_RIDGE * trust.sum() * np.eye(len(terms))
        weights[: len(terms)] += np.linalg.solve(normal, terms @ (even * (levels @ shares) - trust))
        even = values / np.exp(weights @ basis)

    table = np.zeros((_BIAS_DEGREE + 1,) * 3)
    table[tuple(degrees.T)] = weights
    gain = _along_axes(-table, axes)
    np.exp(gain.clip(-2, 2, out=gain), out=gain)
    gain *= voxels - np.float32(black) if black else voxels
    return gain, means * np.float32(unit)
