"""A template, or a shape model, registered to raw scans of any anatomy in any pose.

All lengths are set for a head, so the template is scaled to that size and each scan is brought to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from ...errors import FaceReconstructionError
from ...geometry.cloud import Cloud, search_tree
from ...geometry.meshing.repair import repair_mesh
from ...geometry.procrustes import Pose, Similarity, similarity
from ...geometry.surface import Surface
from ...geometry.vectors import Array, at_most, dot, length, one_per_cell
from ...models.shape_model import ShapeModel
from ..loop import Fit, Stage, deform
from ..matching import CloudSource, MatchSource, PointSource, facing_pairs
from ..pose.pair_search import PairSearch
from ..schedule import fit_gradually
from .distance_map import DistanceMap, DistanceSource
from .projection import Registration, project_to_surface
from .regulariser import FINEST, StiffnessRegulariser, spread_vertices
from .rims import RimSource

HEAD_RADIUS_MM = 90.0
_SPACING_MM = 3.0
_MOST_SAMPLES = 300_000
_LANDMARK_VARIANCE = 0.05  # small, to weigh against the thousands of matches around it
_SCALE_SD = 0.15
_CONVINCING = 0.4  # a pose that matches this share of the template ends the search
_RIVAL, _MOST_RIVALS = 0.7, 4  # poses with this share of the best one's score are tried too
_LEAST_SPREAD_MM = HEAD_RADIUS_MM / 5  # of landmarks off their line, for them to give the pose
_AS_NEAR_MM = 15.0  # poses that miss the landmarks by no more than this beyond the nearest are tried too
_INSIDE_OUT = -0.35  # the mean agreement of nearby normals, below which the scan is wound the other way


def _stages(reaches: tuple[float, float], doubts: tuple[float, float], *iterations: int) -> tuple[Stage, ...]:
    falling = (np.geomspace(*ends, len(iterations)) for ends in (reaches, doubts))
    return tuple(map(Stage, *falling, iterations))


# Each level of detail: its nodes, the vertices that look for matches, and Amberg's falling stiffness.
_LEVELS = (
    (512, 2048, _stages((20, 9), (3.2, 0.7), 3, 3, 2, 2)),
    (2048, 4096, _stages((11, 7), (0.7, 0.3), 3, 3, 2)),
    (FINEST, 2 * FINEST, _stages((8, 3), (0.25, 0.18), 2, 2)),
)


@dataclass(frozen=True, eq=False)
class _Placed:
    """A scan brought into the template's frame."""

    back: Similarity
    surface: Surface
    cloud: Cloud
    pins: list[MatchSource]

    @cached_property
    def distance_map(self) -> DistanceMap:
        return DistanceMap(self.surface)


class Registrar:
    def __init__(
        self,
        template: Surface,
        landmarks: Array,
        modes: Array | None = None,
        *,
        keeps_size: bool = False,
        distance_maps: bool = False,
    ) -> None:
        """With `modes` (n, 3, k), that model is fitted first; `keeps_size` says that it has size in it."""
        whole, self._twins = repair_mesh(template)
        self._scale, centre = HEAD_RADIUS_MM / whole.radius, whole.vertices.mean(axis=0)
        self._rest = whole.moved_to(self._scale * (whole.vertices - centre))
        self._to_template = Similarity(1 / self._scale, Pose(np.eye(3), centre))
        self._marks = self._scale * (landmarks - centre)
        self._marked = search_tree(self._rest.vertices).query(self._marks)[1]
        self._border, self._keeps_size = self._rest.border_edges(), keeps_size
        self._own_map = DistanceMap(self._rest) if distance_maps else None
        self._membranes = [StiffnessRegulariser(self._rest, nodes) for nodes, _, _ in _LEVELS]
        self._probes = [spread_vertices(self._rest, probes) for _, probes, _ in _LEVELS]
        self._model = None
        if modes is not None:
            basis = np.zeros((len(whole.vertices), 3, modes.shape[2] + 1), np.float32)
            used = np.unique(template.triangles)
            basis[self._twins[used], :, 1:] = self._scale * modes[used]
            basis[..., 0] = 0 if keeps_size else _SCALE_SD * self._rest.vertices
            self._model = ShapeModel(self._rest.vertices, basis)

    @cached_property
    def _search(self) -> PairSearch:
        return PairSearch(self._rest)

    def __call__(self, scan: Surface, marks: Array) -> Registration:
        """`marks` has the scan's point for each of the template's landmarks, NaN where it has none."""
        return self.fit(scan, marks)[1]

    def fit(self, scan: Surface, marks: Array, starts: Sequence[Similarity] = ()) -> tuple[Fit, Registration]:
        """The model's own instance on the scan, and the registration that went on from it.

        `starts` are the caller's guesses at where the template lies, in place of a search.
        """
        scan = repair_mesh(scan)[0]
        trials = [
            self._begin(self._placed(scan, back, marks)) for back in self._placements(scan, marks, starts)
        ]
        placed, start, fit = max(trials, key=self._merit) if len(trials) > 1 else trials[0]
        for level in range(1, len(_LEVELS)):
            fit = self._refined(level, placed, start, fit)
        probes = self._rest.moved_to(fit.vertices).cloud
        on_scan, twins = project_to_surface(probes, placed.surface), self._twins
        vertices = placed.back(on_scan.vertices[twins]).astype(np.float32)
        distances = (placed.back.scale * on_scan.distances[twins]).astype(np.float32)
        registration = Registration(vertices, on_scan.covered[twins], distances)
        instance = Fit(placed.back.pose, start.coefficients[1:], placed.back.scale * start.vertices[twins])
        return instance, registration

    def is_posed_by(self, marks: Array) -> bool:
        """Whether enough landmarks are given, and far enough from one line, to need no search."""
        own = self._marks[np.isfinite(marks[:, 0])]
        return len(own) > 2 and np.linalg.svd(own - own.mean(axis=0))[1][1] > _LEAST_SPREAD_MM

    def _placements(self, scan: Surface, marks: Array, starts: Sequence[Similarity]) -> list[Similarity]:
        """The likely ways in which the template lies on the scan."""
        known = np.isfinite(marks[:, 0])
        if self.is_posed_by(marks):
            return [similarity(self._marks[known], marks[known])]
        placements = [start.after(self._to_template) for start in starts] or self._searched(scan)
        if not known.any():
            return placements
        # Too few to give the pose, they can still choose it.
        misses = np.array([length(one(self._marks[known]) - marks[known]).mean() for one in placements])
        return list(compress(placements, misses < misses.min() + _AS_NEAR_MM / self._scale))

    def _searched(self, scan: Surface) -> list[Similarity]:
        ratio = scan.radius * self._scale / HEAD_RADIUS_MM
        count = int(np.clip(30_000 * ratio**2, 30_000, _MOST_SAMPLES))
        cloud = scan.moved_to(self._scale * scan.vertices).sample(count)
        found = []
        for sign, scales in ((1, [1.0]), (1, [ratio]), (1, [0.78, 1.28]), (-1, [1.0])):
            found += self._search(
                Cloud(cloud.points, sign * cloud.normals), [s for s in scales if s > ratio / 6]
            )
            if found and max(score for _, score in found) > _CONVINCING:
                break
        found = sorted(found, key=lambda entry: -entry[1])
        if not found or not found[0][1]:
            raise FaceReconstructionError("The template was not found on this surface.")
        shrink = Similarity(1 / self._scale, Pose.identity())
        return [shrink.after(one) for one, score in found[:_MOST_RIVALS] if score > _RIVAL * found[0][1]]

    def _placed(self, scan: Surface, back: Similarity, marks: Array) -> _Placed:
        if self._keeps_size:
            back = Similarity(1 / self._scale, back.pose)
        surface = scan.moved_to(back.inverse()(scan.vertices))
        near = length(surface.vertices) < 1.3 * length(self._rest.vertices).max()
        surface = Surface(surface.vertices, surface.triangles[near[surface.triangles].any(axis=1)])
        if not len(surface.triangles):
            raise FaceReconstructionError("The landmarks put the template nowhere near this surface.")
        cloud, some = _even_cloud(surface), self._rest.sample(300)
        few = surface.sample(3000)
        distances, nearest = search_tree(few.points).query(some.points)
        if np.average(dot(few.normals[nearest], some.normals), weights=1 / (25 + distances**2)) < _INSIDE_OUT:
            surface, cloud = surface.inside_out(), Cloud(cloud.points, -cloud.normals)
        known = np.isfinite(marks[:, 0])
        marked = self._marked[known]
        targets = back.inverse()(marks[known]) + self._rest.vertices[marked] - self._marks[known]
        return _Placed(back, surface, cloud, [PointSource(marked, targets, _LANDMARK_VARIANCE)])

    def _begin(self, placed: _Placed) -> tuple[_Placed, Fit, Fit]:
        """The shape from which the template bends, and its first, stiff bending."""
        start = Fit(Pose.identity(), np.zeros(1), self._rest.vertices)
        if self._model is not None:
            source = CloudSource(
                self._probes[0], placed.cloud, placed.cloud[at_most(1500, len(placed.cloud))], 1, 2
            )
            start = fit_gradually(self._model, self._rest.triangles, start, [source, *placed.pins])
        return placed, start, self._refined(0, placed, start, start)

    def _refined(self, level: int, placed: _Placed, start: Fit, fit: Fit) -> Fit:
        probes, cloud, rest = self._probes[level], placed.cloud, self._rest
        variance = len(probes) / FINEST
        sources = list(placed.pins)
        if self._own_map is None:
            pullers = cloud[at_most(0 if level else len(probes), len(cloud))]
            sources.append(CloudSource(probes, cloud, pullers, variance, pull_sd_scale=2.0))
        else:
            sources.append(
                DistanceSource(probes, self._own_map, rest.cloud[probes], placed.distance_map, variance)
            )
        if level and len(self._border):
            sources.append(RimSource.between(rest.moved_to(fit.vertices), self._border, placed.surface, 0.5))
        deformer = self._membranes[level].starting_from(start.shape)
        return deform(deformer, rest.triangles, fit, sources, _LEVELS[level][2])

    def _merit(self, trial: tuple[_Placed, Fit, Fit]) -> float:
        """The share of the template that lies on the scan, less the distortion that it took."""
        placed, _, fit = trial
        probes = self._rest.moved_to(fit.vertices).cloud[self._probes[0]]
        on_scan = np.isin(np.arange(len(probes)), facing_pairs(probes, placed.cloud, 1.5)[0])
        so_far = Registration(probes.points, on_scan, np.zeros(len(probes)))
        return float(on_scan.mean()) / (0.05 + so_far.distortion(self._rest.vertices[self._probes[0]])) ** 2


def _even_cloud(surface: Surface) -> Cloud:
    """Vertices, and samples where triangles are large, kept closer together where the surface curves."""
    between = surface.sample(20_000)
    cloud = Cloud(
        np.vstack([surface.vertices, between.points]), np.vstack([surface.normals, between.normals])
    )
    return cloud[one_per_cell(cloud.features, _SPACING_MM)]
