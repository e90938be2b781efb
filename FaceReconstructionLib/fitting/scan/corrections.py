"""What a user can tell a fit: where to start, where skin, bone or air truly is, and what to ignore."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...errors import InputError
from ...geometry.cloud import Cloud, search_tree
from ...geometry.procrustes import Pose, procrustes
from ...geometry.surface import Surface
from ...geometry.vectors import Array, length
from ...geometry.volume import Volume
from ...imaging.scan import Modality, Scan
from ...models.head.prior import HeadPrior
from ...registration.completion import complete
from ...registration.loop import Fit
from ...registration.matching import PointSource
from ..placement import placed_cloud

START_POINTS = ("skin_nasion", "skin_tragion_right", "skin_tragion_left")
_FURTHEST_MM = 25.0
_THIN_WALL_MM = 4.5
_SIDE_MM, _CT_EDGE_HU, _MR_EDGE = 1.0, 200.0, 0.25  # a step this high, over twice this distance, is an edge
_REACH_MM = 14.0  # the SD of the bump that one point raises
_SUSPECT_MM = 6.0  # so near an unknown place, the surface was drawn along with it
_FADE_MM = 6.0  # how far into such a place the detail around it still tells
_KNOWN_VARIANCE = 6.7  # mm²; large, as neighbours err together
_START_OFF_MM = 22.0  # more than heads differ, and less than a swap of two points gives
_NOTICEABLE = 0.03  # of a bump's height


def _none() -> Array:
    return np.zeros((0, 3))


@dataclass(frozen=True, eq=False)
class Corrections:
    start: Array = field(default_factory=_none)  # (3, 3): the START_POINTS
    skin: Array = field(default_factory=_none)  # (n, 3) points on the true skin
    bone: Array = field(default_factory=_none)  # (n, 3) points on the true surface of bone, inner or outer
    mask: Volume | None = None  # not zero where the image is to be ignored
    air: Array = field(default_factory=_none)  # (n, 3) points in air inside the head; for the labels alone

    def after(self, earlier: "Corrections", grid: Volume) -> "Corrections":
        """With what the labels must not forget of an earlier fit's. Two masks are joined on `grid`."""
        mask = self.mask or earlier.mask
        if self.mask is not None and earlier.mask is not None:
            own, other = (one.resampled_like(grid).voxels != 0 for one in (self.mask, earlier.mask))
            mask = Volume((own | other).view(np.uint8), grid.affine)
        bone, air = (np.vstack(pair) for pair in ((earlier.bone, self.bone), (earlier.air, self.air)))
        return replace(self, bone=_without_repeats(bone), air=_without_repeats(air), mask=mask)

    def start_pose(self, prior: HeadPrior) -> Pose | None:
        if not len(self.start):
            return None
        marks = prior.anatomy.landmarks(prior.shape.mean)
        own = np.array([marks[name] for name in START_POINTS], float)
        pose = procrustes(own, self.start) if self.start.shape == own.shape else None
        if pose is None or length(pose(own) - self.start).max() > _START_OFF_MM:
            raise InputError(
                "The start needs three points: the bridge of the nose, then the right ear, then the left."
            )
        return pose

    def pins(self, prior: HeadPrior, fit: Fit, scan: Scan) -> PointSource:
        """Each point holds the nearest vertex of its kind, which moves only along its normal."""
        head, vertices, targets = placed_cloud(prior, fit), [np.zeros(0, int)], [_none()]
        for kind, points, region in (("skin", self.skin, prior.on_skin), ("bone", self.bone, prior.on_skull)):
            if not len(points):
                continue
            gaps, nearest = search_tree(head.points[region]).query(points)
            if gaps.max() > _FURTHEST_MM:
                raise InputError(
                    f"{kind.capitalize()} point {gaps.argmax() + 1} is {gaps.max():.0f} mm from the "
                    f"fitted {kind}. "
                    "If the whole fit is misplaced, give it a start instead."
                )
            vertices.append(_side_meant(prior, head, np.flatnonzero(region)[nearest], points, scan))
            own = head[vertices[-1]]
            targets.append(
                own.points + own.normals * ((points - own.points) * own.normals).sum(axis=1, keepdims=True)
            )
        return PointSource(np.concatenate(vertices), np.vstack(targets), 0.002)


def _without_repeats(points: Array) -> Array:
    return points[np.sort(np.unique(points, axis=0, return_index=True)[1])]


def _in_thin_walls(prior: HeadPrior, vertices: Array) -> Array:
    """Whether each is on a wall of the face, such as a sinus has. Its two sides can only move together."""
    anatomy, mean = prior.anatomy, prior.shape.mean
    across, cavity = anatomy.opposite[vertices], anatomy.cavity_triangles
    is_table = np.isin(vertices, cavity) | np.isin(across, cavity)
    return (across != vertices) & ~is_table & (length(mean[vertices] - mean[across]) < _THIN_WALL_MM)


def _side_meant(prior: HeadPrior, head: Cloud, nearest: Array, points: Array, scan: Scan) -> Array:
    """Of a thin wall, the side that faces the tissue at each point, though the other side be nearer."""
    is_ct = scan.modality is Modality.CT
    sides = scan.image.profiles(points, head.normals[nearest], np.array([-_SIDE_MM, _SIDE_MM]))
    behind, ahead = sides.T * (-1 if is_ct else 1)  # now bone is dark in both
    is_reversed = behind - ahead > (_CT_EDGE_HU if is_ct else _MR_EDGE)
    return np.where(is_reversed & _in_thin_walls(prior, nearest), prior.anatomy.opposite[nearest], nearest)


def drawn_to(prior: HeadPrior, fit: Fit, pins: PointSource) -> tuple[Fit, Array]:
    """The fit with a smooth bump at each pin, on its own surface or wall; and the vertices that it moved."""
    mean = prior.mean_cloud
    sides = mean.normals * prior.on_skull[:, None]  # skin has none, or a lip would be left behind
    places = np.column_stack([fit.shape, 1.5 * _REACH_MM * sides, 1000.0 * prior.anatomy.parts]).astype(
        np.float32
    )
    reverse = np.array([1, 1, 1, -1, -1, -1, 1], np.float32)
    gaps = []
    for pin, is_thin in zip(places[pins.vertices], _in_thin_walls(prior, pins.vertices), strict=True):
        own = length(places - pin)
        gaps.append(np.minimum(own, length(places - pin * reverse)) if is_thin else own)
    kernel = np.exp(-0.5 * np.square(np.stack(gaps, axis=1) / _REACH_MM))
    wanted = fit.pose.inverse()(pins.targets) - fit.shape[pins.vertices]
    weights = np.linalg.solve(kernel[pins.vertices] + 0.01 * np.eye(len(wanted)), wanted)
    return replace(fit, shape=fit.shape + kernel @ weights), kernel.max(axis=1) > _NOTICEABLE


def in_mask(prior: HeadPrior, fit: Fit, mask: Volume) -> Array:
    head = placed_cloud(prior, fit)
    return np.nan_to_num(mask.profiles(head.points, head.normals, np.array([-3.0, 0, 3]))).max(axis=1) > 0


def forgetting(prior: HeadPrior, fit: Fit, unknown: Array) -> Fit:
    """The fit with the model's guess at the `unknown` vertices, blended into the rest of their surfaces."""
    places = np.column_stack([fit.shape, 1000.0 * prior.on_skull])
    known = np.isinf(search_tree(places[unknown]).query(places, distance_upper_bound=_SUSPECT_MM)[0])
    mesh = Surface(prior.shape.mean, prior.anatomy.triangles)
    completion = complete(prior.shape, mesh, fit.shape, known, _KNOWN_VARIANCE, _FADE_MM)
    return replace(fit, coefficients=completion.coefficients, shape=completion.points)
