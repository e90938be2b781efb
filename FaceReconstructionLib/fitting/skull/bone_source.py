"""The bone in whatever a user gives as a skull: a mesh, a CT or a label map."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ...errors import InputError
from ...geometry.cloud import search_tree
from ...geometry.meshing.repair import consistently_wound
from ...geometry.surface import Surface
from ...geometry.units import HEAD_SPAN_MM, check_head_size
from ...geometry.volume import Volume, bounding_box
from ...imaging.bone_points import surface_points, threshold_surface
from ...imaging.modality import is_ct
from ...imaging.scan import working_volume
from ...models.head.anatomy import Part
from ...models.head.prior import HeadPrior
from ...registration.pose.braincase_search import any_rotation
from ..placement import Trials
from .fit import skull_search

_MAX_LABELS = 1000
_MAX_CANDIDATES = 6
_IN_RUNS = 0.6  # of a label map's voxels equal their neighbour, and few of an image's do
_FEWEST_VOXELS = 20  # less is a stray click of the brush
_NEAR_JAW_MM = 12.0  # how far the model's guess at a mandible may be off
_ON_JAW, _OF_JAW = 0.8, 0.5  # a mandible's label lies on that guess, and covers most of it


def checked_mesh(mesh: Surface, what: str = "skull") -> Surface:
    check_head_size(mesh, what)
    return consistently_wound(mesh)


def bone_in_volume(
    prior: HeadPrior, volume: Volume, labels: Sequence[float] = ()
) -> tuple[Surface, list[str]]:
    """The bone's surface, and a warning if which labels are the skull had to be guessed."""
    if not labels and is_ct(volume):
        ct = working_volume(volume)
        bone = threshold_surface(ct)
        if not len(bone.triangles):
            raise InputError("The CT has no bone: nothing in it reaches 250 HU.")
        return bone, list(ct.notes)
    present = _labels_in(volume)
    absent = sorted(set(labels) - set(present))
    if absent:
        raise InputError(f"The label map has no label {absent[0]}.")
    if labels or len(present) == 1:
        return _label_surface(volume, labels or present), []
    guessed = _skull_labels(prior, volume, present)
    listed = ", ".join(map(str, guessed))
    return _label_surface(volume, guessed), [
        f"Of {len(present)} labels, these were taken as the skull: {listed}."
    ]


def _labels_in(volume: Volume) -> list[float]:
    values = volume.voxels[np.nan_to_num(volume.voxels) != 0]
    if not len(values):
        raise InputError("The label map is empty.")
    present = np.unique(values)
    # Labels come in runs; a measured image changes from each voxel to the next.
    if len(present) > _MAX_LABELS or np.mean(values[1:] == values[:-1]) < _IN_RUNS:
        raise InputError(
            "This is not a CT or a label map. For an MR, run fit first and give the skull that it writes."
        )
    return [int(value) if value == int(value) else value for value in present.tolist()]


def _label_surface(volume: Volume, labels: Sequence[float]) -> Surface:
    mask = np.isin(volume.voxels, labels)
    # A light blur takes the steps out of the normals, and the level keeps bone one voxel thin.
    smooth = volume.holding(mask).cropped(bounding_box(mask, 3)).binned(1.25)
    return threshold_surface(smooth.holding(ndimage.gaussian_filter(smooth.voxels, 0.6)), 0.45)


def _skull_labels(prior: HeadPrior, volume: Volume, present: Sequence[float]) -> list[float]:
    """The label that the model's skull fits best, and any that lies where its mandible does."""
    coarse = Volume(volume.voxels[::2, ::2, ::2], volume.affine @ np.diag([2, 2, 2, 1]))
    places = {label: coarse.to_world(np.argwhere(coarse.voxels == label)) for label in present}
    places = {label: points for label, points in places.items() if len(points) > _FEWEST_VOXELS}
    wide = [label for label, points in places.items() if np.ptp(points, axis=0).min() > HEAD_SPAN_MM[0]]
    search, trials = skull_search(prior), {}
    for label in sorted(wide, key=lambda label: -len(places[label]))[:_MAX_CANDIDATES]:
        cloud = surface_points(_label_surface(volume, [label]))
        if len(cloud):
            trials[label] = Trials(prior, prior.on_skull, cloud).best(search(cloud, any_rotation(), 2))
    if not trials:
        raise InputError("No label is as large as a skull. Say which labels together are the bone.")
    main = max(trials, key=lambda label: trials[label][1])
    jaw = trials[main][0].vertices[prior.anatomy.parts == Part.MANDIBLE]

    def is_jaw(label: float) -> bool:
        near_jaw = search_tree(jaw).query(places[label], distance_upper_bound=_NEAR_JAW_MM)[0] < _NEAR_JAW_MM
        jaw_covered = (
            search_tree(places[label]).query(jaw, distance_upper_bound=_NEAR_JAW_MM)[0] < _NEAR_JAW_MM
        )
        return bool(near_jaw.mean() > _ON_JAW and jaw_covered.mean() > _OF_JAW)

    return [label for label in places if label == main or is_jaw(label)]
