"""The 10-10 positions of EEG, measured off on this scalp as with a tape.

After Oostenveld and Praamstra, Clinical Neurophysiology 112:713, 2001: each row of electrodes lies at equal
steps of arc length along the cut of the scalp by a plane through three points that are already known.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from ..geometry.cloud import search_tree
from ..geometry.landmarks import Landmarks, Origin
from ..geometry.record import Record, Status
from ..geometry.vectors import Array, length, unit
from ..geometry.volume import Volume
from ..io.landmarks.files import write_landmarks
from ..io.tables.spreadsheets import write_table
from ..segmentation.labels import Label
from .head import Head
from .rays import first_exit, shares_along

TABLE_FILE, FRAME_FILE, POINTS_FILE = "electrodes.tsv", "coordsystem.json", "electrodes.mrk.json"

_INION = np.array([0.0, -79, 14])  # in the model's frame: over the occipital protuberance of its mean skull
_MIDLINE = ("Fpz", "AFz", "Fz", "FCz", "Cz", "CPz", "Pz", "POz", "Oz", "Iz")  # at each tenth from the nasion
_RING = ("Fp1", "AF7", "F7", "FT7", "T7", "TP7", "P7", "PO7", "O1")  # at each tenth from Fpz to Oz
_LOW_RING = {"F9": 0.3, "FT9": 0.4, "T9": 0.5, "TP9": 0.6, "P9": 0.7, "PO9": 0.8}  # from nasion to inion
_ROWS = {"AF": "AF7", "F": "F7", "FC": "FT7", "C": "T7", "CP": "TP7", "P": "P7", "PO": "PO7"}
_RAYS = 181
_EAR_RAYS = 41  # a median over so many passes under an ear, as a tape does
_EAR_MM = 4.0  # what stands so far out from the tape is not scalp
_ROUNDS = 3  # of finding the vertex, which halves both the arc from nasion to inion and that between the ears
_DEEPEST_MM = 45.0  # any further, and there is no braincase under the electrode
_STEP_MM = 0.25


@dataclass(frozen=True, eq=False)
class Electrodes:
    """Those that would lie on a removed face are left out."""

    points: Landmarks
    scalp: Array  # thickness in mm; NaN where it would rest on a guess
    bone: Array
    fiducials: Landmarks  # nasion, left ear, right ear and inion


@dataclass(frozen=True, eq=False)
class _Arc:
    points: Array

    def at(self, share: float) -> Array:
        along = np.concatenate([[0], np.cumsum(length(np.diff(self.points, axis=0)))])
        return np.array([np.interp(share * along[-1], along, axis) for axis in self.points.T])


@dataclass(frozen=True, eq=False)
class _Scalp:
    labels: Volume
    inside: Array
    centre: Array

    def radii(self, start: Array, rays: Array) -> Array:
        steps = np.arange(0, 200.0)
        starts = np.broadcast_to(start, rays.shape)
        return first_exit(shares_along(self.labels, self.inside, starts, rays, steps), steps)

    def under(self, points: Array) -> Array:
        """Where the rays from the centre through these points leave the head."""
        rays = unit(points - self.centre)
        return self.centre + self.radii(self.centre, rays)[:, None] * rays

    def arc(self, start: Array, through: Array, end: Array) -> tuple[_Arc, _Arc, _Arc]:
        """The whole of it, and its parts before and after `through`."""
        normal = unit(np.cross(through - start, end - start))
        hub = self.centre - normal * (normal @ (self.centre - start))
        first = unit(start - hub)
        second = np.cross(normal, first)
        middle, last = (
            np.arctan2(second @ (p - hub), first @ (p - hub)) % (2 * np.pi) for p in (through, end)
        )
        angles = np.interp(np.linspace(0, 2, _RAYS), [0, 1, 2], [0, middle, last])
        rays = np.outer(np.cos(angles), first) + np.outer(np.sin(angles), second)
        radii = ndimage.median_filter(self.radii(hub, rays), _EAR_RAYS, mode="nearest")
        points = hub + ndimage.gaussian_filter1d(radii, 2, mode="nearest")[:, None] * rays
        return _Arc(points), _Arc(points[: _RAYS // 2 + 1]), _Arc(points[_RAYS // 2 :])


def electrodes_of(head: Head) -> Electrodes:
    labels = head.completed
    scalp = _Scalp(labels, labels.voxels > 0, head.cavity.vertices.mean(axis=0))
    fiducials = _with_inion(head, scalp)
    places = _ten_ten(scalp, *fiducials.points)
    on_tape = np.array(list(places.values()))
    points = scalp.under(on_tape)
    is_on_ear = length(points - scalp.centre) - length(on_tape - scalp.centre) > _EAR_MM
    points[is_on_ear] = on_tape[is_on_ear]
    record = head.record_on(head.skin, points)
    skin, bone = _thicknesses(head, points, record)
    # Every position is measured from the fiducials, so it is no surer than they are.
    is_guess = record.inferred | (Origin.ESTIMATED in fiducials.origins)
    kept = np.flatnonzero(~record.removed)
    origins = tuple(Origin.ESTIMATED if guess else Origin.AUTOMATIC for guess in is_guess[kept])
    names = tuple(list(places)[index] for index in kept)
    return Electrodes(Landmarks(names, points[kept], origins), skin[kept], bone[kept], fiducials)


def _with_inion(head: Head, scalp: _Scalp) -> Landmarks:
    """The user's point of that name, or else the skin's vertex that is the inion in the mean head."""
    placed = head.landmarks.only_placed()
    own = [name for name in placed.names if name.lower() in ("inion", "skin_inion")]
    if own:
        inion, origin = placed[own[0]], Origin.PLACED
    else:
        near = search_tree(head.prior.shape.mean[head.prior.anatomy.skin]).query(_INION, 6)[1]
        offset = _INION - head.prior.shape.mean[near].mean(axis=0)
        shift = head.from_mean(offset) - head.from_mean(np.zeros(3))
        inion = scalp.under(head.skin.vertices[near].mean(axis=0, keepdims=True) + shift)[0]
        origin = Origin.AUTOMATIC if head.skin.full_record.seen[near].all() else Origin.ESTIMATED
    known = head.fiducials
    return Landmarks(("NAS", "LPA", "RPA", "INI"), np.vstack([known.points, inion]), (*known.origins, origin))


def _ten_ten(scalp: _Scalp, nasion: Array, left: Array, right: Array, inion: Array) -> dict[str, Array]:
    up = unit(np.cross(right - left, nasion - inion))
    vertex = scalp.under((scalp.centre + up)[None])[0]
    for _ in range(_ROUNDS):
        vertex = scalp.arc(left, scalp.arc(nasion, vertex, inion)[0].at(0.5), right)[0].at(0.5)
    midline, across = scalp.arc(nasion, vertex, inion)[0], scalp.arc(left, vertex, right)[0]
    places = {name: midline.at(tenth / 10) for tenth, name in enumerate(_MIDLINE, 1)}

    for ear, share, name_of in ((left, 0.1, str), (right, 0.9, _mirrored)):
        _, front, back = scalp.arc(places["Fpz"], across.at(share), places["Oz"])
        for tenth, name in enumerate(_RING, 1):
            places[name_of(name)] = _on_halves(front, back, tenth / 10)
        _, front, back = scalp.arc(nasion, ear, inion)
        for name, along in _LOW_RING.items():
            places[name_of(name)] = _on_halves(front, back, along)

    for row, end in _ROWS.items():
        _, on_left, on_right = scalp.arc(places[end], places[f"{row}z"], places[_mirrored(end)])
        for quarter, number in enumerate((5, 3, 1), 1):
            places[f"{row}{number}"] = on_left.at(quarter / 4)
            places[f"{row}{number + 1}"] = on_right.at(1 - quarter / 4)
    return places


def _on_halves(front: _Arc, back: _Arc, share: float) -> Array:
    return front.at(2 * share) if 2 * share <= 1 else back.at(2 * share - 1)


def _mirrored(name: str) -> str:
    """Odd numbers are on the left, and the next even one is opposite."""
    return f"{name[:-1]}{int(name[-1]) + 1}"


def _thicknesses(head: Head, points: Array, record: Record) -> tuple[Array, Array]:
    """On the shortest way to the intracranial space: down to the first bone, and all the bone."""
    labels, goals = head.completed, head.cavity.closest(points).points
    steps, inward = np.arange(0, _DEEPEST_MM, _STEP_MM), unit(goals - points)
    brain, bone = (
        shares_along(labels, labels.voxels == label, points, inward, steps)
        for label in (Label.INTRACRANIAL, Label.CRANIUM)
    )
    depth = first_exit(1 - brain, steps)
    skin = first_exit(1 - brain - bone, steps)
    # A little further, since the bone's share fades out over a voxel.
    thickness = _STEP_MM * (bone * (steps < depth[:, None] + labels.spacing.max() / 2)).sum(axis=1)
    is_known = (depth < steps[-1]) & record.seen & (head.record_on(head.skull, goals).status == Status.SEEN)
    return np.where(is_known, skin, np.nan), np.where(is_known, thickness, np.nan)


def write_electrodes(folder: Path, head: Head) -> None:
    found = head.once(electrodes_of)
    points = found.points
    values = np.column_stack([points.points, found.scalp, found.bone])
    rows = [
        (name, *("n/a" if np.isnan(value) else round(value, 2) for value in row), origin)
        for name, row, origin in zip(points.names, values.tolist(), points.origins, strict=True)
    ]
    headings = ("name", "x", "y", "z", "scalp_thickness", "bone_thickness", "origin")
    write_table(folder / TABLE_FILE, [headings, *rows], separator="\t")
    write_landmarks(folder / POINTS_FILE, points)

    marks = found.fiducials
    frame = "The scan's own frame: x to the subject's right, y anterior, z superior."
    guessed = [
        name for name, origin in zip(marks.names, marks.origins, strict=True) if origin == Origin.ESTIMATED
    ]
    estimates = f"Not in the scan, and estimated: {', '.join(guessed)}." if guessed else ""
    described = {
        "EEGCoordinateSystem": "Other",
        "EEGCoordinateUnits": "mm",
        "EEGCoordinateSystemDescription": f"{frame} {head.caveat}".strip(),
        "AnatomicalLandmarkCoordinates": dict(zip(marks.names, marks.points.round(2).tolist(), strict=True)),
        "AnatomicalLandmarkCoordinateSystem": "Other",
        "AnatomicalLandmarkCoordinateUnits": "mm",
        "AnatomicalLandmarkCoordinateSystemDescription": f"{frame} {estimates}".strip(),
    }
    (folder / FRAME_FILE).write_text(json.dumps(described, indent=2) + "\n", encoding="utf-8")
