"""A voxel's vote is one byte: its likeliest label, and that label's lead over the next."""

import numpy as np

from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ..labels import Label
from .flat import in_batches, indices_of, strides_of

SURE = 31  # the greatest lead, which takes the lower five bits
_LEADS = SURE + 1
_SLOTS = 8  # labels, which take the upper three
_STEPS = 12  # between two voxels. The leads of eight corners, weighted by three such, fit in 16 bits
# For each vote, its lead in its label's 16-bit slot of two words. One sum of words then tallies four labels.
_BALLOTS = np.kron(np.eye(_SLOTS, dtype=np.uint16), np.arange(_LEADS, dtype=np.uint16)[:, None])
_WORDS = _BALLOTS.view(np.uint64).T.copy()


def votes_for(labels: Array | int, leads: Array | int = SURE) -> Array:
    return np.asarray(labels, np.uint8) * np.uint8(_LEADS) + np.asarray(leads, np.uint8)


def labels_in(votes: Array) -> Array:
    return votes // np.uint8(_LEADS)


def leads_in(votes: Array) -> Array:
    return votes & np.uint8(SURE)


def cast(shares: Array, whole: float = 1.0) -> Array:
    """The votes (n,) of each label's share (labels, n) of a whole."""
    keys = (shares * np.float32(8 * SURE / whole)).astype(np.uint16)  # in eighths of a lead
    keys *= _SLOTS
    keys += np.arange(len(keys), dtype=np.uint16)[:, None]
    first = keys.max(axis=0)
    keys *= keys != first
    leads = (first // _SLOTS - keys.max(axis=0) // _SLOTS + 4) // 8
    return votes_for(first % _SLOTS, leads.clip(1, SURE))


def tally(votes: Array, voxels: Array, steps: Array, weights: Array) -> Array:
    """The weighted leads (labels, n) among the flat votes at some steps from each voxel."""
    found = votes.take(voxels + steps[:, None], mode="clip").astype(np.intp)
    sums = [np.einsum("sn,sn->n", words.take(found), weights) for words in _WORDS]
    return np.concatenate([one.view(np.uint16).reshape(-1, _SLOTS // 2).T for one in sums])


def labels_on(votes: Volume, grid: Volume) -> Array:
    """On another grid. The leads are interpolated only in cells whose corners disagree."""
    shape, strides = votes.voxels.shape, strides_of(votes.voxels.shape)
    flat = votes.voxels.ravel()
    least = labels_in(flat)
    most = least.copy()
    for step in strides:
        np.minimum(least[:-step], least[step:], out=least[:-step])
        np.maximum(most[:-step], most[step:], out=most[:-step])
    least *= least == most
    middles = votes.affine.copy()
    middles[:3, 3] = votes.to_world(np.full(3, 0.5))
    found = _nearest_on(Volume(least.reshape(shape), middles), grid)
    matrix = (np.linalg.inv(votes.affine) @ grid.affine).astype(np.float32)
    corners = strides @ np.indices((2, 2, 2)).reshape(3, -1)

    def decide(voxels: Array) -> Array:
        at = matrix[:3, :3] @ indices_of(voxels, found.shape).astype(np.float32) + matrix[:3, 3:]
        low = np.floor(at)
        ahead = np.rint((at - low) * _STEPS).astype(np.uint16)
        first, second, third = np.stack([_STEPS - ahead, ahead], axis=1)
        weights = (first[:, None, None] * second[:, None] * third).reshape(8, -1).astype(np.uint64)
        low = low.astype(np.intp)
        leads = tally(flat, (low[0] * shape[1] + low[1]) * shape[2] + low[2], corners, weights)
        leads &= np.uint16(0xFFFF - (_SLOTS - 1))
        leads += np.arange(_SLOTS, dtype=np.uint16)[:, None]
        return (leads.max(axis=0) % _SLOTS).astype(np.uint8)

    mixed = np.flatnonzero(found == 0)
    found.ravel()[mixed] = in_batches(decide, mixed)
    return found


def _nearest_on(cells: Volume, grid: Volume) -> Array:
    matrix = np.linalg.inv(cells.affine) @ grid.affine
    steps = matrix.diagonal()[:3]
    if not np.allclose(matrix[:3, :3], np.diag(steps), atol=1e-5):
        return cells.interpolated_on(grid, Label.SOFT_TISSUE, nearest=True).voxels
    found = cells.voxels
    for axis in (2, 1, 0):  # on the scan's own grid, as is usual, whole rows and planes are copied
        at = np.rint(matrix[axis, 3] + steps[axis] * np.arange(grid.voxels.shape[axis]))
        found = found.take(at.astype(np.intp), axis, mode="clip")
    return found
