"""A first look at every subject, before any long work: what is wrong, and who should be the template."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..geometry.landmarks import Landmarks
from ..geometry.relabelling import misfits
from ..geometry.specimen import Specimen, Specimens
from ..geometry.surface import Surface
from ..geometry.vectors import Array, length, radius_of
from ..io.digests import digest_of_arrays
from ..landmarking.checks import check_placement, consensus, matched_landmarks, mislabelled
from ..progress import Progress

MIN_SUBJECTS = 3
_FEWEST_LANDMARKS = 3  # that give a pose; any more have a shape to compare
_SIZE_SPREAD = 8.0  # a subject this much larger or smaller than the rest is in another unit
_PROBLEMS_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Glance:
    """What is kept of one subject, so that the meshes need not all be in memory."""

    name: str
    landmarks: Landmarks  # those that can be trusted, in the cohort's order
    fingerprint: str
    topology: str  # the same for meshes with the same triangles
    bulk: Array  # logarithms of the spread along its three axes, and of the root of its area
    warnings: tuple[str, ...] = ()
    mislabelled: bool = False


@dataclass(frozen=True, eq=False)
class Survey:
    subjects: tuple[Glance, ...]
    mean_landmarks: Landmarks

    def most_typical(self) -> int:
        """Among those with most landmarks, the one of the most usual extent and proportions."""
        bulks, mean = np.stack([one.bulk for one in self.subjects]), self.mean_landmarks.points
        oddness = length(bulks - np.median(bulks, axis=0))
        counts = np.array([one.landmarks.placed.sum() for one in self.subjects])
        for index in np.flatnonzero((counts == counts.max()) & (counts > _FEWEST_LANDMARKS)):
            marks = self.subjects[index].landmarks
            oddness[index] += misfits(marks.points[marks.placed], mean[marks.placed]).mean() / radius_of(mean)
        return int(np.where(counts == counts.max(), oddness, np.inf).argmin())


def survey(specimens: Specimens, progress: Progress) -> Survey:
    """Raises one `InputError` that lists every problem."""
    problems, glances = [], []
    for index in range(len(specimens)):
        progress(index / len(specimens), f"Checking subject {index + 1} of {len(specimens)}")
        try:
            glances.append(_glance(specimens[index]))
        except InputError as error:
            problems.append(str(error))
    names = [one.name for one in glances]
    problems += [f"Two subjects are named {name}." for name, count in Counter(names).items() if count > 1]
    if len(specimens) < MIN_SUBJECTS:
        problems.append(f"A model needs at least {MIN_SUBJECTS} subjects, but got {len(specimens)}.")
    if glances:
        problems += _unit_problems(glances)
        fullest = max(glances, key=lambda one: one.landmarks.placed.sum())
        listed = max(glances, key=lambda one: len(one.landmarks.names))
        fullest = listed if set(fullest.landmarks.names) < set(listed.landmarks.names) else fullest
        for index, one in enumerate(glances):
            try:
                matched = matched_landmarks(one.name, one.landmarks, fullest.name, fullest.landmarks)
                glances[index] = replace(one, landmarks=matched)
            except InputError as error:
                problems.append(str(error))
    if problems:
        shown = problems[:_PROBLEMS_SHOWN]
        if len(problems) > _PROBLEMS_SHOWN:
            shown.append(f"{len(problems) - _PROBLEMS_SHOWN} more problems follow.")
        raise InputError("\n".join(shown))
    middle = Landmarks(
        glances[0].landmarks.names, consensus(np.stack([one.landmarks.points for one in glances]))
    )
    return Survey(tuple(_vetted(one, middle) for one in glances), middle.only_placed())


def _glance(specimen: Specimen) -> Glance:
    surface, marks = specimen.surface, specimen.landmarks or Landmarks((), np.zeros((0, 3)))
    check_placement(specimen)
    if surface is None:
        if marks.placed.sum() < _FEWEST_LANDMARKS:
            raise InputError(f"{specimen.name} has no mesh, and fewer than {_FEWEST_LANDMARKS} landmarks.")
        surface = Surface(marks.only_placed().points, np.zeros((0, 3), int))
        bulk = np.full(4, radius_of(surface.vertices))
    else:
        area = length(surface.area_vectors).sum()
        if not area > 0:
            raise InputError(f"The mesh of {specimen.name} has no area.")
        bulk = np.sqrt([*np.linalg.eigvalsh(np.cov(surface.sample(2000).points.T)).clip(1e-9 * area), area])
    corners = np.sort(surface.triangles, axis=1).astype(np.int64) @ [1 << 42, 1 << 21, 1]
    topology = digest_of_arrays(np.sort(corners), np.array(len(surface.vertices)))
    fingerprint = digest_of_arrays(surface.vertices.astype(np.float32), surface.triangles.astype(np.int64))
    return Glance(specimen.name, marks, fingerprint, topology, np.log(bulk))


def _unit_problems(glances: Sequence[Glance]) -> list[str]:
    sizes = np.array([one.bulk[-1] for one in glances])
    ratios = np.exp(sizes - np.sort(sizes)[len(sizes) // 2])
    return [
        f"{one.name} is {ratio:.3g} times the size of the others, so it must be in another unit."
        for one, ratio in zip(glances, ratios, strict=True)
        if not 1 / _SIZE_SPREAD < ratio < _SIZE_SPREAD
    ]


def _vetted(one: Glance, middle: Landmarks) -> Glance:
    """Without its mislabelled points, nor those that no one has."""
    marks, warnings = one.landmarks, []
    wrong, fault = mislabelled(one.name, marks, middle.points)
    if fault:
        warnings.append(f"{fault} They were not used.")
    lacking = np.array(marks.names)[~marks.placed & middle.placed]
    if marks.placed.any() and len(lacking):
        warnings.append(f"{one.name} lacks {', '.join(lacking)}, which had to be estimated.")
    kept = middle.placed
    points = np.where(wrong[:, None], np.nan, marks.points)[kept]
    trusted = Landmarks(
        middle.only_placed().names, points, tuple(np.array(marks.origins, str)[kept].tolist())
    )
    fingerprint = one.fingerprint + digest_of_arrays(np.nan_to_num(points, nan=np.inf).astype(np.float32))
    return replace(
        one, landmarks=trusted, fingerprint=fingerprint, warnings=tuple(warnings), mislabelled=bool(fault)
    )
