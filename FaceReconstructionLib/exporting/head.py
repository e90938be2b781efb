"""What every export is made from: a fit as the user has left it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from ..errors import InputError
from ..geometry.cloud import search_tree
from ..geometry.landmarks import Landmarks, Origin
from ..geometry.meshing.raster import voxelise
from ..geometry.procrustes import Similarity, similarity
from ..geometry.record import Record, Status
from ..geometry.surface import Surface, joined
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..io.volumes.segmentations import Segment, Segmentation
from ..models.head.anatomy import Part
from ..models.head.prior import HeadPrior
from ..segmentation.labels import Label
from ..segmentation.segments import identify, labels_in, segments_of

T = TypeVar("T")
FIDUCIALS = ("skin_nasion", "skin_tragion_left", "skin_tragion_right")
_LAYERS = {
    Label.INTRACRANIAL: "intracranial space",
    Label.CRANIUM: "cranium",
    Label.SOFT_TISSUE: "soft tissue",
}
_NEAR_CUT_MM = 12.0  # of a removed face, only the rim is marked: its outline would be a face again
_SCAN_EDGE_MM = 8.0  # the record's cells that the edge of the scan runs through count as unseen
_NO_STEP = 1e-5  # cells for each voxel: the rounding of a saved matrix


@dataclass(frozen=True, eq=False)
class Head:
    prior: HeadPrior
    skin: Surface
    skull: Surface
    landmarks: Landmarks
    segmentation: Segmentation  # on any grid: Slicer may have cropped it
    grid: Volume  # the input's
    weighting: str
    scan: Volume | None = None  # on that grid
    source: Path | None = None  # the scan's file or folder
    series: str | None = None
    is_edited: bool = False
    _made: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)
    _locks: dict[Any, Lock] = field(default_factory=dict, init=False, repr=False)

    def once(self, make: "Callable[[Head], T]") -> T:
        """For what several kinds, or a file and a node, are made of. Kinds are made side by side."""
        with self._locks.setdefault(make, Lock()):
            if make not in self._made:
                self._made[make] = make(self)
            return self._made[make]

    @cached_property
    def labels(self) -> Volume:
        """Our labels, on the input's grid."""
        return self._on_grid(labels_in(self.segmentation).with_marks_of(self.skull))

    @cached_property
    def layers(self) -> Volume:
        """The same, for a kind that would be wrong without scalp, bone or brain."""
        for label, name in _LAYERS.items():
            if label.value not in self.labels.voxels:
                raise InputError(
                    f"The segmentation has no {name}, which this export needs. If you deleted it, fit again."
                )
        return self.labels

    @cached_property
    def named(self) -> tuple[Volume, list[Segment]]:
        """The labels under the user's names, with the user's own segments over them and numbered on."""
        standard = {one.value: one for one in segments_of(self.labels)}
        segments = self.segmentation.segments
        known = list(zip(segments, identify(segments, is_fit=True), strict=True))
        for one, label in known:
            if label is not None:
                standard[label] = replace(standard[label], name=one.name, colour=one.colour)
        own = [one for one, label in known if label is None]
        painting = list(zip(own, range(max(Label) + 1, 256), strict=False))
        voxels = self.labels.voxels
        if painting:
            over = self._on_grid(self.segmentation.painted(painting)).voxels
            voxels = np.where(over > 0, over, voxels)
        added = [replace(one, value=value) for one, value in painting]
        return self.labels.holding(voxels), [*standard.values(), *added]

    def _on_grid(self, labels: Volume) -> Volume:
        if not labels.has_grid_of(self.grid):
            labels = labels.resampled_like(self.grid)
        voxels = labels.voxels.astype(np.uint8, copy=False)
        return replace(labels, voxels=voxels, affine=self.grid.affine, forms=self.grid.forms)

    @cached_property
    def meshes(self) -> Surface:
        """The skin's vertices and then the skull's, with their record."""
        return joined(self.skin, self.skull)

    @cached_property
    def cavity(self) -> Surface:
        return Surface(self.meshes.vertices, self.prior.anatomy.cavity_triangles).compacted()

    @cached_property
    def from_mean(self) -> Similarity:
        """Lays the model's mean head on this one by the vault alone, which says nothing of the face."""
        vault = self.prior.anatomy.vault
        return similarity(self.prior.shape.mean[vault], self.meshes.vertices[vault])

    @cached_property
    def fiducials(self) -> Landmarks:
        """The nasion and the left and right ear. One that is missing is the mean head's, and estimated."""
        have, typical = self.landmarks.only_placed(), self.prior.anatomy.landmarks(self.prior.shape.mean)
        origins = dict(zip(have.names, have.origins, strict=True))
        points = [have[name] if name in origins else self.from_mean(typical[name]) for name in FIDUCIALS]
        return Landmarks(
            FIDUCIALS, np.array(points), tuple(origins.get(name, Origin.ESTIMATED) for name in FIDUCIALS)
        )

    @cached_property
    def completed(self) -> Volume:
        """The labels on a grid that holds the whole head, with the meshes filled in beyond the scan."""
        labels, anatomy = self.layers, self.prior.anatomy
        indices, margin = labels.to_index(self.meshes.vertices), 1 + _SCAN_EDGE_MM / labels.spacing
        low = np.floor(indices.min(axis=0) - margin).astype(int)
        high = np.ceil(indices.max(axis=0) + margin).astype(int)
        affine = labels.affine.copy()
        affine[:3, 3] = labels.to_world(low)
        whole = Volume(np.zeros(high - low, np.uint8), affine)
        for label, surface in (
            (Label.SOFT_TISSUE, self.skin),
            (Label.INTRACRANIAL, self.cavity),
            (Label.CRANIUM, anatomy.surface(self.meshes.vertices, Part.CRANIUM)),
        ):
            np.copyto(whole.voxels, np.uint8(label), where=voxelise(surface, whole))
        first, end = np.maximum(low, 0), np.minimum(high, labels.voxels.shape)
        shared = labels.voxels[tuple(map(slice, first, end))]
        window = whole.voxels[tuple(map(slice, first - low, end - low))]
        # A scan may be padded with blank slices, and the labels may end where its data do.
        is_blank = (shared == 0) & self._unseen[tuple(map(slice, first, end))]
        np.copyto(window, shared, where=~is_blank)
        return whole

    @cached_property
    def _unseen(self) -> Array:
        """For each voxel of the input. The record has coarse cells, around the skull only."""
        labels, cells = self.labels, self.labels.coverage
        if cells is None:
            return np.zeros(labels.voxels.shape, bool)
        strides = np.maximum(np.round(2 / labels.spacing), 1).astype(int)
        margins, last = np.ceil(_SCAN_EDGE_MM / labels.spacing), np.array(labels.voxels.shape) - 1
        axes = np.ix_(
            *(
                np.clip(np.arange(0, end + 1, stride) + (stride - 1) / 2, margin, end - margin)
                for end, stride, margin in zip(last, strides, margins, strict=True)
            )
        )
        nearest = []
        for row, size in zip(np.linalg.inv(cells.affine) @ labels.affine, cells.status.shape, strict=False):
            # The cells are nearly always whole voxels, and then each of these is along one axis.
            along = [step * axis for step, axis in zip(row, axes, strict=False) if abs(step) > _NO_STEP]
            nearest.append(np.rint(sum(along, row[3])).astype(int).clip(0, size - 1))
        unseen = (cells.status != Status.SEEN)[tuple(nearest)]
        for axis in (2, 1, 0):
            unseen = unseen.take(np.arange(last[axis] + 1) // strides[axis], axis)
        return unseen

    @cached_property
    def status(self) -> Volume:
        """The `Status` of each voxel of the input. Air around the head counts as seen."""
        labels, is_head = self.labels, self.labels.voxels > 0
        status = (self._unseen & is_head).view(np.uint8)
        cut = self.meshes.vertices[self.meshes.full_record.removed]
        if len(cut):
            indices, reach = labels.to_index(cut), _NEAR_CUT_MM / labels.spacing
            low, high = np.clip([indices.min(axis=0) - reach, indices.max(axis=0) + reach], 0, is_head.shape)
            box = tuple(map(slice, low.astype(int), high.astype(int)))
            empty = np.argwhere(self._unseen[box] & ~is_head[box]) + low.astype(int)
            gaps = search_tree(cut).query(labels.to_world(empty), distance_upper_bound=_NEAR_CUT_MM)[0]
            status[tuple(empty[np.isfinite(gaps)].T)] = Status.REMOVED
        return labels.holding(status)

    def record_on(self, surface: Surface, points: Array) -> Record:
        """For points on or near the skin or the skull."""
        return surface.full_record[search_tree(surface.vertices).query(points)[1]]

    @property
    def caveat(self) -> str:
        """What of this head is a guess, in a sentence or two. Empty if nothing is."""
        sentences = []
        share = self.skull.full_record.inferred.mean()
        if round(100 * share):
            sentences.append(f"{share:.0%} of the skull is not in the scan, and is the model's guess.")
        if self.labels.defaced:
            sentences.append("The face was removed from the scan, and is not put back.")
        return " ".join(sentences)
