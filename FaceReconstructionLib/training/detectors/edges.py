"""Learning to find the bones of the face, jaw and skull base in MR, from MR simulated out of fitted CTs.

A CT gives a real layout of fat, muscle and air, and its fit gives sharp bone whose place is known. Each is
painted with random contrast, marrow, fluid, chemical shift and slice thickness.
"""

import zlib
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...fitting.scan.mr_bone import edge_features, edge_vertices
from ...geometry.cloud import Cloud
from ...geometry.surface import Surface
from ...geometry.vectors import Array, unit
from ...geometry.volume import Volume
from ...imaging.scan import correct_bias_field, working_volume
from ...models.head.detectors import EDGE_OFFSETS, EdgeDetector
from ...models.head.prior import HeadPrior
from ...registration.loop import Fit
from ...segmentation.labels import Label, segment
from ..cohort import CohortScan
from .vault import learn_perceptron

_GRID_MM = 1.2
_PAINTINGS = 3
_WAVES = 2 * np.pi / np.array([260.0, 110.0, 50.0])  # per mm


@dataclass(frozen=True, eq=False)
class EdgeExamples:
    features: Array
    offsets: Array  # of the true surface along each ray


def _sites(prior: HeadPrior) -> tuple[Array, Array]:
    """The vertices to watch, and a code for where each is that is the same on both sides of the skull."""
    vertices = edge_vertices(prior, 4.5)
    mean = prior.mean_cloud[vertices]
    mirror = np.where(mean.points[:, :1] < 0, [-1, 1, 1], 1)
    phases = ((mean.points * mirror)[:, None] * _WAVES[:, None]).reshape(len(mean), -1)
    inner = np.isin(vertices, prior.anatomy.cavity_triangles)[:, None]
    places = 0.5 * np.hstack([np.sin(phases), np.cos(phases), mean.normals * mirror, inner])
    return vertices.astype(np.int32), places.astype(np.float16)


def edge_examples(prior: HeadPrior, subject: CohortScan, fit: Fit) -> EdgeExamples:
    random, (vertices, places) = np.random.default_rng(zlib.crc32(subject.name.encode())), _sites(prior)
    true = Surface(fit.shape, prior.anatomy.triangles).cloud[vertices]
    grid = Volume.around(true.points, _GRID_MM, 16)
    density = working_volume(subject.read()).sample(fit.pose(grid.positions()))
    painter = _Painter(segment(prior.anatomy, fit.shape, grid), density, random)
    features, offsets = [], []
    for _ in range(_PAINTINGS):
        # Rays start as a fit would: off the surface, a little to one side, and a little tilted.
        offsets.append(random.uniform(EDGE_OFFSETS[0], EDGE_OFFSETS[-1], len(true)))
        aside = np.cross(true.normals, random.normal(0, 1.5, true.points.shape))
        normals = unit(true.normals + random.normal(0, 0.1, true.points.shape))
        features.append(
            edge_features(
                painter(), Cloud(true.points + aside - offsets[-1][:, None] * normals, normals), places
            )
        )
    seen = np.isfinite(np.vstack(features).sum(axis=1))
    return EdgeExamples(
        np.vstack(features)[seen].astype(np.float16), np.concatenate(offsets)[seen].astype(np.float16)
    )


def learn_edge_detector(prior: HeadPrior, examples: list[EdgeExamples]) -> EdgeDetector:
    features = np.vstack([one.features for one in examples], dtype=np.float32)
    offsets = np.concatenate([one.offsets for one in examples])
    return EdgeDetector(*_sites(prior), learn_perceptron(features, offsets, EDGE_OFFSETS, (224, 128), 7))


class _Painter:
    """Each call gives another MR of one head. Brightness is in units of white matter."""

    def __init__(self, labels: Volume, density: Array, random: np.random.Generator) -> None:
        self._grid, self._random, self._unseen = labels, random, np.isnan(density)
        self._density, self._head = np.nan_to_num(density), labels.voxels > 0
        self._bone = np.isin(labels.voxels, [Label.CRANIUM, Label.MANDIBLE])
        self._brain = labels.voxels == Label.INTRACRANIAL
        self._in_bone, self._in_brain, self._in_head = (
            _GRID_MM * (ndimage.distance_transform_cdt(mask, "taxicab").astype(np.float32) - 0.5)
            for mask in (self._bone, self._brain, self._head)
        )
        # The blur of a coarse CT hides the fat beside bone, and passes for fat beside air.
        self._by_bone = ndimage.uniform_filter(self._bone.astype(np.float32), 7) > 0.02
        self._by_air = ndimage.minimum_filter(self._density, 5) < -450
        right, forward, up = np.ix_(
            *(
                origin + _GRID_MM * np.arange(n)
                for origin, n in zip(labels.affine[:3, 3], density.shape, strict=True)
            )
        )
        self._cisterns = np.exp(
            -np.square(right / 20) - np.square((forward - 22) / 28) - np.square((up - 20) / 35)
        ).astype(np.float32)
        self._by_ears = (
            (np.abs(right) > 28) & (np.abs(forward) < 22) & (up < 30) & (up > -15)
        )  # mastoid and petrous bone
        self._fields = [self._field(width) for width in (1.5, 3.0, 6.0)]

    def _field(self, width: float) -> Array:
        field = ndimage.gaussian_filter(
            self._random.standard_normal(self._head.shape, np.float32),
            width / _GRID_MM,
            mode="wrap",
            truncate=2.5,
        )
        return field / field.std()

    def _noise(self, scale: int) -> Array:
        return np.roll(self._fields[scale], self._random.integers(0, 100, 3), (0, 1, 2))

    def __call__(self) -> Volume:
        random, density = self._random, self._density
        even, bright_fluid = random.uniform, random.random() < 0.15
        fat, muscle = even(0.3, 0.7) if random.random() < 0.1 else even(1.0, 2.6), even(0.35, 0.85)
        fluid, grey = (
            (even(1.3, 2.6), even(1.05, 1.4)) if bright_fluid else (even(0.1, 0.45), even(0.55, 0.85))
        )
        fatty = np.where(self._by_bone, self._noise(1) > even(0.2, 1.2), False) | (
            density < -15 + 25 * self._noise(0)
        )
        fatty &= ~self._by_air & (self._in_head > 1.5)
        water = np.where(fatty, 0, muscle * (1 + even(0, 0.2) * self._noise(1))).astype(np.float32)
        water[(np.abs(self._noise(2)) < 0.07) & (self._noise(1) > even(0.3, 2.5))] *= (
            0.4  # tendons and vessels
        )
        # A wall that the CT hardly shows is thinner than its mesh, and in MR often not there at all.
        solid = self._bone & (density > -40 + 90 * self._noise(1))
        marrow = (
            solid
            & (self._in_bone > even(1.0, 2.4))
            & (self._noise(2) > (density - even(600, 1500)) / 400)
            & (density > 150)
            & ~self._by_ears
        )
        water[solid] = even(0.02, 0.14)
        fatty = np.where(solid, marrow * even(0.15, 0.9), fatty).astype(np.float32)
        gap = even(0, 2) + even(0, 2.5) * np.maximum(self._noise(2), 0) ** 1.5 + even(2, 11) * self._cisterns
        brain = np.where(
            self._in_brain < gap,
            fluid,
            np.where((self._in_brain < gap + 3.5) | (self._noise(0) > 0.7), grey, 1),
        )
        water, fatty = np.where(self._brain, brain, water).astype(np.float32), fatty * ~self._brain
        tissue = self._head & (self._brain | solid | (density > -420 + 110 * self._noise(1)))
        shift = random.integers(-1, 2, 3) * (random.random() < 0.4)
        signal = water * tissue + np.float32(fat) * np.roll(fatty * tissue, shift, (0, 1, 2))
        blur = np.full(3, even(0.45, 1.1))
        blur[random.integers(3)] += even(0.5, 1.6) * (random.random() < 0.3)
        signal = ndimage.gaussian_filter(signal, blur / _GRID_MM, truncate=2.5)
        image = correct_bias_field(
            self._grid.holding(
                np.hypot(signal + np.float32(even(0.01, 0.06)) * self._noise(0), np.float32(even(0, 0.08)))
            )
        )
        image.voxels[self._unseen] = np.nan
        return image
