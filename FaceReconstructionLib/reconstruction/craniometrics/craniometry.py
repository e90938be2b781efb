"""A skull's points, the measures between them, and the sex that it suggests."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit

from ...errors import InputError
from ...geometry.landmarks import Landmarks, Origin
from ...geometry.procrustes import Pose
from ...geometry.surface import Surface
from ...geometry.vectors import Array, length
from ...geometry.volume import Volume
from ...io.landmarks.files import write_landmarks
from ...io.models.casework import casework_of
from ...io.tables.spreadsheets import write_table
from ...models.head.anatomy import Part
from ...models.head.casework import EYE_CENTRES
from ..portrait.jaws import lacks_teeth
from ..predictor import FacePredictor
from .calipers import find_points
from .definitions import CHORDS, SITES, Seek, names_of
from .tips import InCt, OnMesh, Tip

CRANIOMETRY_FILES = _LANDMARKS_FILE, _TABLE_FILE = "landmarks.mrk.json", "measurements.csv"
_FURTHEST_MM = 50.0  # a greatest breadth may lie so far from ours
_ON_BONE_MM, _LONGEST_EDGE_MM = 2.0, 10.0
_SEEN_FOR_SEX = 0.7  # of the cranium that the rule reads
_SURE_AT_MOST = 0.99  # a hundred people can vouch for no more


@dataclass(frozen=True)
class CranialMeasure:
    """One standard measure of a skull.

    Attributes:
        abbreviation: The field's, such as "GOL".
        name: Such as "Maximum cranial length".
        value: In mm. None where it is withheld, because the given bone lacks one of its points.
        note: Which points were estimated, missing or placed by the user.

    Example:
        ```python
        values = {one.abbreviation: one.value for one in fr.reconstruct("skull.ply").craniometry.measures}
        ```
    """

    abbreviation: str
    name: str
    value: float | None
    note: str = ""

    def __repr__(self) -> str:
        return f"<CranialMeasure: {self.abbreviation}, {self.row()[2]}>"

    def row(self) -> tuple[str, ...]:
        """The abbreviation, the name, the value with its unit and the note, for a table."""
        return (
            self.abbreviation,
            self.name,
            "withheld" if self.value is None else f"{self.value:.1f} mm",
            self.note,
        )


@dataclass(frozen=True, eq=False, repr=False)
class Craniometry:
    """The landmarks of a skull, with the measures between them.

    Attributes:
        landmarks: The craniometric points and the eyeballs' centres. Those on sutures, those where the
            given bone is missing and the eyeballs' are estimated.
        off_bone: The names of the points where the given bone is missing.
        male_probability: That a skull of this size and shape is a man's, if both sexes were equally likely
            beforehand. None if too much of the cranium is missing. What was stated takes no part.
        population: Whom that probability was learnt from. It does not hold for other people.

    Example:
        ```python
        skull = fr.reconstruct("skull.ply").craniometry
        skull.with_points(fr.read_landmarks("sutures.mrk.json")).measures
        ```
    """

    landmarks: Landmarks
    off_bone: tuple[str, ...] = ()
    male_probability: float | None = None
    population: str = ""

    def __repr__(self) -> str:
        return (
            f"<Craniometry: {sum(one.value is not None for one in self.measures)} of {len(CHORDS)} measured>"
        )

    def with_points(self, given: Landmarks, bone: Surface | None = None) -> "Craniometry":
        """With the points that the user placed or moved in place of ours. Other names are passed over.

        Args:
            given: Named as `landmarks` are, with or without "skull_".
            bone: The given bone, which says whether each lies on bone. Without it, they are taken to lie
                on bone if ours did.

        Raises:
            InputError: A point is given twice, or lies far from where that point can be.
        """
        given = given.without(Origin.AUTOMATIC, Origin.ESTIMATED).only_placed()
        names, points, origins = (
            self.landmarks.names,
            self.landmarks.points.copy(),
            list(self.landmarks.origins),
        )
        off_bone, taken = set(self.off_bone), [standard_name(typed) for typed in given.names]
        for typed, name, point in zip(given.names, taken, given.points, strict=True):
            if name not in names:
                continue
            if taken.count(name) > 1:
                raise InputError(f"The point {typed} is repeated.")
            index = names.index(name)
            if (distance := length(point - points[index])) > _FURTHEST_MM:
                raise InputError(
                    f"The point {typed} is {distance:.0f} mm from where it was expected. "
                    "Is it in another frame (RAS or LPS), or on the other side?"
                )
            points[index], origins[index] = point, Origin.PLACED
            if bone is not None and name not in EYE_CENTRES:
                off_bone = off_bone - {name} if _touches(bone, point) else off_bone | {name}
        return replace(
            self, landmarks=Landmarks(names, points, tuple(origins)), off_bone=tuple(sorted(off_bone))
        )

    @property
    def measures(self) -> tuple[CranialMeasure, ...]:
        """Straight distances between the landmarks. Of an orbit or the nose, the left side if it is there."""
        return tuple(self._measure(abbreviation) for abbreviation in CHORDS)

    @property
    def sex_statement(self) -> str:
        """The probability in words, with its population."""
        if self.male_probability is None:
            return "No sex is suggested: " + (
                "too much of the cranium is missing." if self.population else "the model has not learnt it."
            )
        sex = "male" if self.male_probability > 1 / 2 else "female"
        sure = max(self.male_probability, 1 - self.male_probability)
        return f"The cranium is {sex} with a probability of {sure:.0%}, going by {self.population}."

    def save(self, folder: str | Path) -> None:
        """Write landmarks.mrk.json and measurements.csv.

        Args:
            folder: One that exists.
        """
        rows = [
            (one.abbreviation, one.value and round(one.value, 1), "mm", one.name, one.note)
            for one in self.measures
        ]
        probability = self.male_probability and round(self.male_probability, 2)
        sex = "male_probability", probability, "", "Probability of male sex", self.sex_statement
        write_landmarks(Path(folder, _LANDMARKS_FILE), self.landmarks)
        write_table(Path(folder, _TABLE_FILE), [("measure", "value", "unit", "name", "note"), *rows, sex])

    def _measure(self, abbreviation: str) -> CranialMeasure:
        chord = CHORDS[abbreviation]
        ends = [names_of(site) for site in chord.points]
        # Left before right, as is the custom.
        pairs = ends if len(ends) == 1 else [(ends[0][side], ends[1][side]) for side in (-1, 0)]
        origins = dict(zip(self.landmarks.names, self.landmarks.origins, strict=True))
        lacking = set(self.off_bone)
        whole = [pair for pair in pairs if lacking.isdisjoint(pair)]
        if not whole:
            return CranialMeasure(
                abbreviation, chord.name, None, f"No bone at {_listed(lacking & {*pairs[0]})}."
            )
        first, second = whole[0]
        notes = ["On the right side."] if whole[0] != pairs[0] else []
        for origin, words in ((Origin.ESTIMATED, "Estimated"), (Origin.PLACED, "Placed by the user")):
            if names := {name for name in whole[0] if origins[name] == origin}:
                notes.append(f"{words}: {_listed(names)}.")
        value = float(length(self.landmarks[first] - self.landmarks[second]))
        return CranialMeasure(abbreviation, chord.name, value, " ".join(notes))


def standard_name(typed: str) -> str:
    """Such as skull_euryon_left, for "Euryon, left"."""
    name = "_".join(typed.casefold().replace(",", " ").split())
    return name if name in EYE_CENTRES else f"skull_{name.removeprefix('skull_')}"


def measure_skull(
    predictor: FacePredictor, bone: Surface | None, ct: Volume | None = None, is_jaw_apart: bool = False
) -> Craniometry:
    """Without the given `bone`, every measure is withheld. `ct` is what it was thresholded from, in HU, but
    for a jaw that was scanned apart."""
    prior, pose, casework = predictor.model.prior, predictor.pose, casework_of(predictor.model)
    head = np.vstack([prior.shape.mean[prior.anatomy.skin], pose.inverse()(predictor.skull)])
    inferred = np.pad(predictor.inferred, (prior.anatomy.skull.start, 0), constant_values=True)
    tip = partial(_tip, prior.anatomy.skull_surface(head), bone, to_model=pose.inverse())
    tips = dict.fromkeys(Part, tip(ct))
    if is_jaw_apart and ct is not None:
        tips[Part.MANDIBLE] = tip(None)
    found = find_points(prior, head, inferred, tips)
    off_bone = {name for name, one in found.items() if not one.is_on_bone}
    # The ridge of a toothless jaw shrinks away, and a scan that cuts the incisors hides where theirs ends.
    if lacks_teeth(prior, head, ~inferred) or (ct is not None and _cuts_incisors(predictor, ct)):
        off_bone.add("skull_prosthion")
    sutures = {name for site in SITES if SITES[site].seek is Seek.SUTURE for name in names_of(site)}

    points: dict[str, Array] = {name: one.point for name, one in found.items()}
    if (centres := casework.eye_centres(head)) is not None:
        points |= zip(EYE_CENTRES, centres, strict=True)
    estimated = off_bone | sutures | {*EYE_CENTRES}
    origins = tuple(Origin.ESTIMATED if name in estimated else Origin.AUTOMATIC for name in points)
    marks = Landmarks(tuple(points), pose(np.array(list(points.values()))), origins)
    result = Craniometry(
        marks, tuple(sorted(off_bone)), None, casework.sex.population if casework.sex else ""
    )
    if casework.sex is None or 1 - inferred[casework.sex.log_odds.vertices].mean() < _SEEN_FOR_SEX:
        return result
    probability = expit(casework.sex.log_odds(head)[0]).clip(1 - _SURE_AT_MOST, _SURE_AT_MOST)
    return replace(result, male_probability=float(probability))


def _tip(skull: Surface, bone: Surface | None, ct: Volume | None, to_model: Pose) -> Tip:
    """In the model's frame."""
    if ct is not None:
        matrix = np.vstack([np.column_stack([to_model.rotation, to_model.translation]), [0, 0, 0, 1]])
        return InCt(Volume(ct.voxels, matrix @ ct.affine), skull.cloud[::5])
    bone = bone or Surface(np.zeros((0, 3)), np.zeros((0, 3), int))
    return OnMesh(bone.moved_to(to_model(bone.vertices)))


def _cuts_incisors(predictor: FacePredictor, ct: Volume) -> bool:
    prior = predictor.model.prior
    upper = prior.regions.opposing_teeth[1]
    edges = predictor.skull[upper[prior.regions.incisors[upper]] - prior.anatomy.skull.start]
    return not ct.covers(edges.mean(axis=0, keepdims=True))[0]


def _listed(names: set[str]) -> str:
    return ", ".join(sorted(name.removeprefix("skull_").replace("_", " ") for name in names))


def _touches(bone: Surface, point: Array) -> bool:
    near = length(bone.vertices - point) < _LONGEST_EDGE_MM
    around = bone.with_triangles(bone.triangles[near[bone.triangles].any(axis=1)])
    return bool(len(around.triangles) and around.closest(point[None]).distances[0] < _ON_BONE_MM)


def guiding_points(given: Landmarks, known: Collection[str]) -> Landmarks:
    """Those that may guide a fit by a model which has the landmarks `known`.

    In a file that `reconstruct` wrote, the points that no one has moved tell the fit nothing new.
    """
    own = {name for site in SITES for name in names_of(site)} | {*EYE_CENTRES}
    is_only_ours = np.array([standard_name(name) in own - {*known} for name in given.names], bool)
    if (is_only_ours & ~np.isin(given.origins, Origin.PLACED)).any():
        given = given.without(Origin.AUTOMATIC)
    return replace(given, points=np.where(is_only_ours[:, None], np.nan, given.points))
