"""Landmarks matched between subjects, and the mistakes that people make in placing them."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..geometry.closest import closest_points
from ..geometry.landmarks import Landmarks, Origin
from ..geometry.procrustes import procrustes
from ..geometry.relabelling import best_order, mirror_partners, misfits
from ..geometry.specimen import Specimen
from ..geometry.vectors import Array, at_most, length, radius_of
from ..parameters import public
from ..registration.nonrigid.hutton import trim_distance

_ENOUGH = 5  # fewer points fit too many orders
_POSING_POINTS = 3
_FEWEST_VOTERS = 3  # two subjects cannot outvote one another
_MOST_CANDIDATES = 15  # subjects that are tried as the start of a consensus
_PAIRS_LISTED = 6
_CLEARLY_BETTER = 2.5  # times; another order or a mirror image may fit a little better by chance


@dataclass(frozen=True)
class _Distance:
    """A limit that allows for how well the other points fit, and for the size of the anatomy."""

    usual_misfits: float
    radii: float

    def of(self, errors: Array, reference: Array) -> float:
        return max(self.usual_misfits * float(np.median(errors)), self.radii * radius_of(reference))


_SWAPPED = _Distance(4, 0.1)  # nearer neighbours trade places by chance
_ASTRAY = _Distance(6, 0.45)  # further than any one subject's anatomy moves a point
_MIRRORED_RADII = 0.08  # a set that fits better than this is nearly flat or symmetric, and not mirrored


def matched_landmarks(name: str, own: Landmarks | None, reference: str, wanted: Landmarks) -> Landmarks:
    """A subject's point for each of the reference's: by name or, sharing none, by order."""
    if own is None or not own.placed.any():
        return Landmarks(wanted.names, np.full_like(wanted.points, np.nan))
    own_keys, keys = ([label.strip().casefold() for label in marks.names] for marks in (own, wanted))
    if all(len(set(labels)) == len(labels) for labels in (own_keys, keys)) and set(own_keys) & set(keys):
        places = {key: place for place, key in enumerate(own_keys)}
        order = [places.get(key, -1) for key in keys]
    elif len(own_keys) == len(keys):
        order = list(range(len(keys)))
    else:
        raise InputError(
            f"{name} has {len(own_keys)} landmarks and {reference} has {len(keys)}, "
            "and their names do not say which is which."
        )
    points = np.vstack([own.without(Origin.ESTIMATED).points, [np.nan] * 3])
    origins = (*own.origins, Origin.PLACED)
    return Landmarks(wanted.names, points[order], tuple(origins[place] for place in order))


def check_placement(specimen: Specimen) -> None:
    """Refuse points that lie on one another, or off the surface."""
    if specimen.landmarks is None or not specimen.landmarks.placed.any():
        return
    marks, surface = specimen.landmarks.without(Origin.ESTIMATED).only_placed(), specimen.surface
    _, first, same = np.unique(marks.points, axis=0, return_index=True, return_inverse=True)
    for index, twin in enumerate(first[same.ravel()]):
        if twin != index:
            pair = f"{marks.names[twin]} and {marks.names[index]}"
            raise InputError(f"Landmarks {pair} of {specimen.name} are at the same place.")
    if surface is None or not marks.names:
        return
    gaps, limit = closest_points(surface, marks.points).distances, trim_distance(surface.radius) / 2
    if gaps.max() > limit:
        turned = closest_points(surface, marks.points * [-1, -1, 1]).distances.max() <= limit
        others = f", as are {(gaps > limit).sum() - 1} more" if (gaps > limit).sum() > 1 else ""
        raise InputError(
            f"Landmark {marks.names[gaps.argmax()]} of {specimen.name} is {gaps.max():.1f} mm off its surface"
            f"{others}. "
            + (
                "One of the two files is in RAS and the other in LPS."
                if turned
                else "Move it, or check that both files have the same frame and unit."
            )
        )


def mislabelled(name: str, marks: Landmarks, reference: Array) -> tuple[Array, str]:
    """Which points are not where their names belong, and a sentence on it; empty if all is well."""
    known, wrong = np.flatnonzero(marks.placed & np.isfinite(reference[:, 0])), np.zeros(len(reference), bool)
    if len(known) < _ENOUGH:
        return wrong, ""
    whole = np.flatnonzero(np.isfinite(reference[:, 0]))
    everything = reference[whole]
    points, reference, names = marks.points[known], reference[known], np.array(marks.names)[known]
    as_named, order = misfits(points, reference), best_order(points, reference)
    relabelled = misfits(points[order], reference)
    away = length(reference[order] - reference)
    moved = (away > _SWAPPED.of(relabelled, reference)) & (away > _CLEARLY_BETTER * relabelled)
    if moved.sum() > 1 and as_named.mean() > relabelled.mean():
        wrong[known[moved]] = True
        pairs = [(a, b) for a, b in enumerate(order) if moved[a] and a < b and order[b] == a]
        if 2 * len(pairs) < moved.sum():
            first = int(np.argmax(moved))
            example = f"{names[order[first]]} lies where {names[first]} should"
            return wrong, f"The landmarks of {name} are in the wrong order: {example}."
        listed = "; ".join(f"{names[a]} with {names[b]}" for a, b in pairs[:_PAIRS_LISTED])
        partners, places = mirror_partners(everything), np.searchsorted(whole, known)
        if partners is not None and all(partners[places[a]] == places[b] for a, b in pairs):
            return wrong, f"{name} has left and right swapped, or is mirrored: {listed}."
        return wrong, f"{name} has landmarks swapped: {listed}."
    mirrored = misfits(points * [-1, 1, 1], reference)
    if as_named.mean() > max(_MIRRORED_RADII * radius_of(reference), _CLEARLY_BETTER * mirrored.mean()):
        wrong[known] = True
        return wrong, f"The landmarks of {name} are a mirror image of the reference's."
    astray = as_named > _ASTRAY.of(as_named, reference)
    wrong[known[astray]] = True
    return wrong, f"{name} has {', '.join(names[astray])} far from the usual place." if astray.any() else ""


@public
def check_landmarks(specimen: Specimen, reference: Landmarks) -> list[str]:
    """Find the mistakes that people make in placing points: off the surface, swapped, or out of order.

    Args:
        specimen: One subject's landmarks, with its surface if there is one.
        reference: The same points on a template, or a head model's `landmarks`, in any pose. The arrangement
            is checked only for names that it has.

    Returns:
        A sentence for each mistake, and none if all is well.

    Example:
        ```python
        fr.check_landmarks(fr.Specimen("Jo", face, points), fr.load_model().landmarks)
        ```
    """
    found, own = [], specimen.landmarks
    try:
        check_placement(specimen)
    except InputError as error:
        found.append(str(error))
    if own is not None and set(own.names) & set(reference.names):
        matched = matched_landmarks(specimen.name, own, "the reference", reference)
        found.append(mislabelled(specimen.name, matched, reference.points)[1])
    return list(filter(None, found))


def consensus(marks: Array) -> Array:
    """The median (l, 3) of aligned landmarks (s, l, 3), which a few mislabelled subjects do not move."""
    counts = np.isfinite(marks[..., 0]).sum(axis=1)
    fullest = marks[counts == counts.max()]
    fullest = fullest[at_most(_MOST_CANDIDATES, len(fullest))]

    def aligned(onto: Array, these: Array) -> Array:
        shared = np.isfinite(these[..., 0] + onto[:, 0])
        posed = [
            procrustes(own[has], onto[has])(own)
            for own, has in zip(these, shared, strict=True)
            if has.sum() >= _POSING_POINTS
        ]
        return np.stack([*posed, onto])

    def spread(start: Array) -> float:
        return float(np.median(np.nanmean(length(aligned(start, fullest)[:-1] - start), axis=1)))

    middle = min(fullest, key=spread) if counts.max() >= _POSING_POINTS else fullest[0]
    if (counts >= _POSING_POINTS).sum() < _FEWEST_VOTERS:
        return middle
    for _ in range(3):
        middle = np.ma.median(np.ma.masked_invalid(aligned(middle, marks)), axis=0).filled(np.nan)
    return middle
