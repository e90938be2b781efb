"""White matter, grey matter and fluid inside the intracranial space of an MR.

Their brightnesses and a smooth bias field are learnt from the scan itself, as a mixture of Gaussians (Van
Leemput et al., IEEE Transactions on Medical Imaging 18:897, 1999). The priors are the depth under the bone,
and where the deep grey nuclei lie.
"""

from enum import IntEnum

import numpy as np
import SimpleITK as sitk
from numpy.polynomial import legendre
from scipy import ndimage

from ..errors import InputError
from ..geometry.procrustes import Similarity
from ..geometry.vectors import Array
from ..geometry.volume import Volume, large_components


class Matter(IntEnum):
    WHITE = 1
    GREY = 2
    CSF = 3


# Roughly how much there is of each `Matter` at these depths.
_DEPTHS_MM = (1, 4, 8, 15, 25)
_SHARES = ((0.02, 0.08, 0.3, 0.5, 0.6), (0.38, 0.72, 0.6, 0.42, 0.3), (0.6, 0.2, 0.1, 0.08, 0.1))
# What each Gaussian holds of each `Matter`. Without the mixed ones, they would be taken for tissues.
_MIXES = np.array([np.interp(np.arange(0, 2.1, 0.25), range(3), pure) for pure in np.eye(3)]).T
_MIXED_WEIGHT = 0.25
# A young brain has too little pure fluid to make a peak, so it is taken at this end of the deep values.
_FLUID_PERCENTILE, _FLUID_DEPTH_MM, _BRIGHT_FLUID = 2.0, 5.0, ("T2", "PD")
_PURE_FLUID = 0.8  # of the way from grey matter to that end
_BRIGHT_GREY = ("T2", "PD", "FLAIR")  # brighter than white matter
_SAMPLES, _FEWEST_SAMPLES = 30_000, 500
# Of the bias in each round. A supple field from the start would take the white core for a bias.
_BIAS_DEGREE = 4
_SCHEDULE = [1] * 8 + [2] * 10 + [_BIAS_DEGREE] * 12
_BIAS_RIDGE = 1e-5  # holds the field level where a cropped scan says nothing of it
_DENOISING_MM = 0.45
_NEIGHBOURS = 1.5  # what the agreement of all a voxel's neighbours adds to the log of its odds
_MENINGES_MM = 3.0  # from the bone: dura, veins and marrow here can be as bright as brain
_CORTEX_MM, _VEINS_MM = 5.0, 12.0  # further from white matter, and this near bone and midline, grey is a vein
# In the model's frame: an ellipsoid around the thalami and basal ganglia, and the top of the cerebellum.
_NUCLEI_CENTRE, _NUCLEI_RADII = (0, 24, 54), (36, 34, 18)
_TENTORIUM_MM = 45.0
_NUCLEI_WHITENESS = 0.6  # they lie this far from the cortex's brightness to the white matter's


def brain_matter(image: Volume, cavity: Array, weighting: str, to_model: Similarity) -> Array:
    """The `Matter` of each voxel in the mask `cavity`, and 0 elsewhere. Fluid parts the brain from its wall.

    Where the image is NaN, the depth alone decides. An unknown weighting is taken for T1.
    """
    within = ndimage.minimum_filter(cavity, 3, mode="nearest")  # the edge of the scan is no wall
    depths, seen = _distances_from(~cavity, image.spacing), np.isfinite(image.voxels)
    places = _places(image, to_model)
    scaled = zip(places, _NUCLEI_CENTRE, _NUCLEI_RADII, strict=True)
    in_nuclei = sum(((place - centre) / radius) ** 2 for place, centre, radius in scaled) < 1
    even, (white, grey, fluid), variance = _mixture(
        image.voxels, depths, within & seen & ~in_nuclei, weighting
    )

    even = ndimage.gaussian_filter(np.where(seen, even, grey), _DENOISING_MM / image.spacing)
    scores = np.stack([(even - mean) ** 2 for mean in (white, grey, fluid)])
    nuclei = grey + _NUCLEI_WHITENESS * (white - grey)
    scores[1][in_nuclei] = np.minimum(scores[1][in_nuclei], (even[in_nuclei] - nuclei) ** 2)
    scores /= np.float32(-2 * variance)
    scores[:, ~seen] = np.log(_shares_at(depths[~seen]))
    likeliest = scores.argmax(axis=0)
    size = np.where(image.spacing < 2 * image.spacing.min(), 3, 1)  # not across thick slices
    for index, score in enumerate(scores):
        score += _NEIGHBOURS * ndimage.uniform_filter((likeliest == index).astype(np.float32), size)
    matter = np.array(list(Matter), np.uint8)[scores.argmax(axis=0)]

    # Near the wall, only what is thick and joined to the brain is brain, and that is its cortex.
    brain, is_deep = within & (matter != Matter.CSF), depths > _MENINGES_MM
    matter[~is_deep] = Matter.GREY
    from_white = _distances_from(large_components(matter == Matter.WHITE, 0.001), image.spacing)
    is_vein = (from_white > _CORTEX_MM + image.spacing.mean()) & (depths < _VEINS_MM)
    brain &= ~(is_vein & seen & (places[2] > _TENTORIUM_MM) & (np.abs(places[0]) < _VEINS_MM))
    core = large_components(ndimage.binary_erosion(brain, border_value=1), 0.01)
    brain &= is_deep | ndimage.maximum_filter(core, 3)
    return np.where(brain, matter, np.uint8(Matter.CSF) * cavity)


def _places(grid: Volume, to_model: Similarity) -> list[Array]:
    """The three coordinates of every voxel."""
    origin = to_model(grid.to_world(np.zeros(3)))
    steps = (to_model(grid.to_world(np.eye(3))) - origin).astype(np.float32)
    i, j, k = np.ix_(*(np.arange(size, dtype=np.float32) for size in grid.voxels.shape))
    return [float(start) + i * a + j * b + k * c for start, (a, b, c) in zip(origin, steps.T, strict=True)]


def _distances_from(mask: Array, spacing: Array) -> Array:
    image = sitk.GetImageFromArray(mask.astype(np.uint8))
    image.SetSpacing(spacing[::-1].tolist())
    distances = sitk.SignedMaurerDistanceMap(image, squaredDistance=False, useImageSpacing=True)
    return sitk.GetArrayFromImage(distances)


def _shares_at(depths: Array) -> Array:
    return np.array([np.interp(depths, _DEPTHS_MM, shares) for shares in _SHARES])


def _mixture(voxels: Array, depths: Array, mask: Array, weighting: str) -> tuple[Array, Array, float]:
    """The image without its bias, the mean of each `Matter`, and their common variance."""
    indices = np.flatnonzero(mask)
    indices = indices[:: len(indices) // _SAMPLES + 1]
    values = voxels.ravel()[indices].astype(float)
    if len(values) < _FEWEST_SAMPLES or not np.ptp(np.percentile(values, [25, 75])):
        raise InputError("The scan shows too little of the brain to tell its tissues apart.")
    black = min(np.percentile(values, 0.1), 0)
    values = np.minimum(values, np.percentile(values, 99.5)) - black
    depths = depths.ravel()[indices]
    is_deep = depths >= min(_FLUID_DEPTH_MM, np.median(depths))
    priors = np.exp(_MIXES @ np.log(_shares_at(depths)))
    priors[_MIXES.max(axis=1) < 1] *= _MIXED_WEIGHT

    axes = [legendre.legvander(np.linspace(-1, 1, size), _BIAS_DEGREE) for size in voxels.shape]
    degrees = np.argwhere(np.indices((_BIAS_DEGREE + 1,) * 3).sum(axis=0) <= _BIAS_DEGREE)
    basis = np.ones((len(degrees), len(values)))
    for polynomials, places, own in zip(
        axes, np.unravel_index(indices, voxels.shape), degrees.T, strict=True
    ):
        basis *= polynomials[places][:, own].T

    white_and_grey = [20, 60] if weighting in _BRIGHT_GREY else [85, 40]
    fluid = 100 - _FLUID_PERCENTILE if weighting in _BRIGHT_FLUID else _FLUID_PERCENTILE
    means = np.percentile(values, [*white_and_grey, fluid])
    variance, least_variance = ((means[0] - means[1]) / 4) ** 2 + 1e-4 * values.var(), 1e-4 * values.var()
    weights, even = np.zeros(len(degrees)), values
    for degree in _SCHEDULE:
        scores = -((even - (_MIXES @ means)[:, None]) ** 2) / (2 * variance)
        shares = priors * np.exp(scores - scores.max(axis=0))
        shares /= shares.sum(axis=0)
        deep = even[is_deep]
        end = np.percentile(deep, fluid)
        means[2] = np.median(
            deep[(deep - means[1]) * np.sign(end - means[1]) >= _PURE_FLUID * abs(end - means[1])]
        )
        solid, totals = _MIXES[:, :2], shares.sum(axis=1)
        rest = shares @ even - totals * _MIXES[:, 2] * means[2]
        means[:2] = np.linalg.solve((solid.T * totals) @ solid, solid.T @ rest)
        levels = (_MIXES @ means)[:, None]
        errors, dry = even - levels, shares * (_MIXES[:, 2:] == 0)  # fluid has no one value to scatter about
        variance = max((dry * errors**2).sum() / dry.sum(), least_variance)
        # One Gauss-Newton step, for the terms that are free by now.
        free, trust = degrees.sum(axis=1) <= degree, (shares * levels**2).sum(axis=0)
        terms = basis[free]
        normal = (terms * trust) @ terms.T + _BIAS_RIDGE * trust.sum() * np.eye(len(terms))
        weights[free] += np.linalg.solve(normal, terms @ (shares * levels * errors).sum(axis=0))
        even = values / np.exp(weights @ basis)

    table = np.zeros((_BIAS_DEGREE + 1,) * 3)
    table[tuple(degrees.T)] = weights
    field = np.einsum("abc,ia,jb,kc->ijk", table, *axes, optimize=True).astype(np.float32)
    return (voxels - np.float32(black)) / np.exp(field.clip(-2, 2)), means.astype(np.float32), float(variance)
