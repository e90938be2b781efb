"""Each voxel is judged alone. These steps, all in place, bring its vote into line with those around it."""

from functools import partial

import numpy as np
from scipy import ndimage

from ...geometry.vectors import Array
from ...geometry.volume import bounding_box
from ...models.head.atlas import Map, TissueAtlas
from ...threads import together
from ..labels import Label
from .features import VOXEL_MM, FittedImage
from .flat import FULL, in_batches, indices_of, pyramid, strides_of
from .votes import SURE, cast, labels_in, leads_in, tally, votes_for

_TORN = 19  # a lead under this is a share under about 0.8
_SMOOTHING = {Label.SPINE: 1, Label.EYES: 2}  # levels of the pyramid: neither has a mesh to keep it smooth
_LEAST_PIECE_ML = {
    Label.CRANIUM: 0.4,
    Label.MANDIBLE: 0.4,
    Label.INTRACRANIAL: 5.0,
    Label.AIR: 0.06,
    Label.SPINE: 0.5,
    Label.EYES: 1.0,
}
_STRAY_AIR_ML = 2.0  # more air than this is believed wherever it is
_USUAL_AIR = 0.6  # the root of an atlas's share
_VOXEL_ML = VOXEL_MM**3 / 1000
_BLUR_REACH = 8  # voxels, of the whole pyramid
_EVEN = 128  # a byte that leans neither way


def tidy(votes: Array, fitted: FittedImage, atlas: TissueAtlas) -> None:
    _despeckle(votes)
    labels = labels_in(votes)
    for label, level in _SMOOTHING.items():
        _smooth(votes, labels == label, label, level)
    _part_jaws(votes, fitted.filled.voxels)
    _drop_specks(votes, fitted, atlas)
    _fill_bone(votes, fitted.filled.voxels)


def _despeckle(votes: Array) -> None:
    """Where two labels are about as likely, noise picks one."""
    flat, strides = votes.ravel(), strides_of(votes.shape)
    steps, weights = np.array([0, *strides, *-strides]), np.array([2, 1, 1, 1, 1, 1, 1], np.uint64)[:, None]
    torn = np.flatnonzero(leads_in(flat) < _TORN)
    flat[torn] = in_batches(lambda voxels: cast(tally(flat, voxels, steps, weights), 8 * SURE), torn)


def _smooth(votes: Array, is_label: Array, label: Label, level: int) -> None:
    """The boundary between a label and soft tissue."""
    if not is_label.any():
        return
    box = bounding_box(is_label, _BLUR_REACH // 2)
    window, scale = votes[box], _EVEN // (SURE + 1)
    leads = scale * leads_in(window)
    leaning = _blurred(np.where(is_label[box], _EVEN + leads, _EVEN - leads), level).astype(np.int16) - _EVEN
    winners = np.where(leaning > 0, np.uint8(label), np.uint8(Label.SOFT_TISSUE))
    is_open = is_label[box] | ((labels_in(window) == Label.SOFT_TISSUE) & (leaning > -leads.astype(np.int16)))
    np.copyto(window, votes_for(winners, (np.abs(leaning) // scale).clip(1, SURE)), where=is_open)


def _blurred(image: Array, level: int) -> Array:
    reach = 2**level
    padded = np.pad(image, reach, "edge")
    return pyramid(padded, level)[-1].reshape(padded.shape)[reach:-reach, reach:-reach, reach:-reach]


def _part_jaws(votes: Array, filled: Array) -> None:
    """Bone belongs to the nearer of the fitted cranium and mandible."""
    in_mandible = filled == Label.MANDIBLE
    if not in_mandible.any():
        return
    box = bounding_box(in_mandible, _BLUR_REACH)
    in_mandible, in_cranium, window = in_mandible[box], filled[box] == Label.CRANIUM, votes[box]
    mandible, cranium = (_blurred(one * np.uint8(FULL), 3) for one in (in_mandible, in_cranium))
    is_jaw = (in_mandible | ((mandible > cranium) & ~in_cranium)) & (labels_in(window) == Label.CRANIUM)
    np.copyto(window, votes_for(Label.MANDIBLE, leads_in(window)), where=is_jaw)


def _fill_bone(votes: Array, filled: Array) -> None:
    """Soft tissue in the fitted bone, with no wide way out to more or to air, is marrow or a tooth's pulp."""
    labels, strides = labels_in(votes).ravel(), strides_of(votes.shape)
    is_open = labels == Label.SOFT_TISSUE
    shut_in = np.flatnonzero(is_open & ((filled == Label.CRANIUM) | (filled == Label.MANDIBLE)).ravel())
    is_open |= labels == Label.AIR
    is_open[shut_in] = False
    steps = np.array([*strides, *-strides])[:, None]
    is_wide = np.ones(len(shut_in), bool)
    for around in labels.take(shut_in + steps, mode="clip"):
        is_wide &= (around != Label.CRANIUM) & (around != Label.MANDIBLE)
    wide = shut_in[is_wide]
    while (reached := is_open.take(wide + steps, mode="clip").any(axis=0)).any():
        is_open[wide[reached]] = True
        wide = wide[~reached]
    for _ in range(2):  # up to the bone, and into its corners
        reached = is_open[shut_in] | is_open.take(shut_in + steps, mode="clip").any(axis=0)
        is_open[shut_in[reached]] = True
        shut_in = shut_in[~reached]
    votes.put(shut_in, votes_for(filled.take(shut_in)))


def _drop_specks(votes: Array, fitted: FittedImage, atlas: TissueAtlas) -> None:
    """A speck gives way to the fit's label, or to soft tissue."""

    def usually_air(voxels: Array) -> Array:
        places = fitted.warp(fitted.filled.to_world(indices_of(voxels, votes.shape).T))
        return atlas.exceeds(places, [Map.AIR], _USUAL_AIR)

    def specks_of(label: Label) -> Array:
        voxels, pieces = _small_pieces(
            votes, present, label, _STRAY_AIR_ML if label == Label.AIR else _LEAST_PIECE_ML[label]
        )
        if label != Label.AIR:
            return voxels
        # Thick bone without marrow is as black as a sinus, but sinuses grow out from where most have them.
        is_rooted = np.bincount(pieces, usually_air(voxels)) > 0
        is_large = np.bincount(pieces) >= _LEAST_PIECE_ML[label] / _VOXEL_ML
        return voxels[~(is_rooted & is_large)[pieces]]

    present = np.left_shift(np.uint8(1), labels_in(votes))  # a bit for each label
    for axis in range(3):
        rows = np.moveaxis(present, axis, 0)
        present = np.moveaxis(rows[:-1:2] | rows[1::2], 0, axis)
    found = together(*(partial(specks_of, label) for label in _LEAST_PIECE_ML))
    for label, specks in zip(_LEAST_PIECE_ML, found, strict=True):
        instead = fitted.filled.voxels.take(specks)
        votes.put(specks, votes_for(np.where(np.isin(instead, [0, label]), Label.SOFT_TISSUE, instead), 1))


def _small_pieces(votes: Array, present: Array, label: Label, millilitres: float) -> tuple[Array, Array]:
    """The flat indices of their voxels, and each one's piece. They are traced in cells of eight voxels.

    One that reaches the edge of the grid may go on beyond it, and is not small.
    """
    cells, least = present & np.uint8(1 << label) > 0, millilitres / _VOXEL_ML
    if not cells.any():
        return np.empty(0, np.intp), np.empty(0, np.intp)
    box, strides = bounding_box(cells), strides_of(votes.shape)
    inside = np.flatnonzero(cells[box])
    pieces = ndimage.label(cells[box])[0].take(inside)
    may_be_small = (np.bincount(pieces) < least)[pieces]
    inside, pieces = inside[may_be_small], pieces[may_be_small]
    firsts = indices_of(inside, cells[box].shape).T + np.array([side.start for side in box])
    is_cut = np.bincount(pieces, ((firsts == 0) | (firsts == np.array(cells.shape) - 1)).any(axis=1)) > 0
    voxels = (2 * firsts @ strides)[:, None] + strides @ np.indices((2, 2, 2)).reshape(3, -1)
    has_label = labels_in(votes.take(voxels)) == label
    voxels, pieces = voxels[has_label], pieces.repeat(has_label.sum(axis=1))
    is_small = (np.bincount(pieces) < least)[pieces] & ~is_cut[pieces]
    return voxels[is_small], pieces[is_small]
