"""Where a scan has a face, among hats, hair, bodies and clutter.

Any smooth, round thing matches most of a head, so places are judged by the relief of nose, eyes, lips and
chin, which nothing else has.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from ..geometry.cloud import Cloud, search_tree
from ..geometry.procrustes import Similarity
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot, length
from ..models.head.prior import HeadPrior
from ..registration.pose.pair_search import PairSearch, relief

_PROBE_SPACING_MM = 6.0
_RELIEF_MM = 12.0  # the SD of the blur that tells a face's features from the roundness of the head
_FEWEST_PROBES = 60  # about a palm's worth; less surface can look like anything
_REACH_MM = 35.0  # more than a nose, so that a missing one counts against a place
_SLACK_MM = 3.0  # the samples' spacing
_SAMPLE_AREA_MM2, _MOST_SAMPLES = 8.0, 300_000
# Tried in turn: the side that the normals point to, and the size beside an adult's.
_ATTEMPTS = ((1, 1.0), (1, 0.75), (1, 1.28), (-1, 1.0))
# Likenesses. Faces have 0.7 to 0.9, and 0.55 without a nose; hats, hair, bodies and bone under 0.5.
LEAST_LIKENESS, _CONVINCING = 0.4, 0.6
_RIVAL, _MOST_RIVALS = 0.85, 3  # places with this share of the best one's likeness are tried too
_HEAD_REACH_MM = 140.0  # from the middle of a head; a face beyond it is someone else's


def below_brows(prior: HeadPrior) -> Array:
    """The face without its forehead, which has no relief of its own and is where hats and fringes lie."""
    brow = prior.anatomy.landmarks(prior.shape.mean)["skin_glabella"][2]
    return prior.anatomy.face & (prior.shape.mean[:, 2] < brow)


class FaceSearch:
    def __init__(self, prior: HeadPrior) -> None:
        anatomy = prior.anatomy
        skin = anatomy.skin_surface(prior.shape.mean)
        face = below_brows(prior) & ~anatomy.creases
        self._face = Surface(skin.vertices, skin.triangles[face[skin.triangles].all(axis=1)])
        self._middle = skin.sample(1000).points.mean(axis=0)
        self._vertices = prior.spread(face, _PROBE_SPACING_MM)
        self._probes = prior.mean_cloud[self._vertices]
        squares = cdist(self._probes.points, self._probes.points, "sqeuclidean").astype(np.float32)
        self._nearness = np.exp(-squares / (2 * _RELIEF_MM**2))

    def __call__(self, scan: Surface) -> list[list[Similarity]]:
        """For each of up to two faces, the likely placements of the mean head on it, the best first."""
        area = length(scan.area_vectors).sum()
        cloud = scan.sample(int(np.clip(area / _SAMPLE_AREA_MM2, 1000, _MOST_SAMPLES)))
        first, side = self._best(cloud, _ATTEMPTS, LEAST_LIKENESS)
        if not first:
            return []
        beyond = cloud[length(cloud.points - first[0](self._middle)) > _HEAD_REACH_MM * first[0].scale]
        if area * len(beyond) / len(cloud) < length(self._face.area_vectors).sum():
            return [first]
        second = self._best(beyond, [(side, 1.0)], _CONVINCING)[0]
        return [first, second] if second else [first]

    @cached_property
    def _search(self) -> PairSearch:
        return PairSearch(self._face, by_relief=True)

    def _best(
        self, cloud: Cloud, attempts: Sequence[tuple[int, float]], least: float
    ) -> tuple[list[Similarity], int]:
        """The placements on the likeliest face, if any is like enough, and the side last tried."""
        tree, found = search_tree(cloud.points), []
        for side, size in attempts:
            sided = Cloud(cloud.points, side * cloud.normals)
            for placement, _ in self._search(sided, [size]):
                found.append((self._likeness(*self._under(placement, sided, tree)), placement))
            if any(likeness > _CONVINCING for likeness, _ in found):
                break
        found.sort(key=lambda entry: -entry[0])
        rivals = [
            placement
            for likeness, placement in found[:_MOST_RIVALS]
            if likeness > max(least, _RIVAL * found[0][0])
        ]
        return rivals, side

    def _under(self, placement: Similarity, cloud: Cloud, tree: cKDTree) -> tuple[Cloud, Array]:
        """The scan's point for each probe, and whether it has one. Over a hole the nearest lies aside."""
        probes = placement(self._probes.points)
        nearest = cloud[tree.query(probes, eps=0.1)[1]]
        steps = nearest.points - probes
        heights = dot(steps, nearest.normals)
        aside = length(np.cross(steps, nearest.normals))
        seen = (np.abs(heights) < _REACH_MM) & (aside < _SLACK_MM + np.abs(heights) / 2)
        return Cloud(probes + heights[:, None] * nearest.normals, nearest.normals), seen

    def likeness(self, skin: Surface, covered: Array) -> float:
        """Of the model's skin as it lies on a scan: 1 with the mean face's relief, and 0 with none of it."""
        return self._likeness(skin.cloud[self._vertices], covered[self._vertices])

    def _likeness(self, found: Cloud, seen: Array) -> float:
        """The concordance of the two reliefs, which needs both their pattern and their depth to agree."""
        if seen.sum() < _FEWEST_PROBES:
            return 0.0
        blur = self._nearness[np.ix_(seen, seen)]
        blur = blur / blur.sum(axis=1, keepdims=True)
        usual, own = relief(self._probes[seen], blur.dot), relief(found[seen], blur.dot)
        return float(2 * usual @ own / (usual @ usual + own @ own))
