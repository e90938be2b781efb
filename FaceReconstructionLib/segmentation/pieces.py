"""The connected pieces of a mask, found from its runs along the rows.

A head has far fewer runs than voxels, so this takes a fraction of the time of labelling each voxel.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..geometry.vectors import Array


class Pieces:
    """Voxels that share a face are of one piece. Pieces are numbered from 0."""

    def __init__(self, mask: Array) -> None:
        self._mask = mask = np.ascontiguousarray(mask)
        self._starts, self._lengths = _runs(mask)
        _, rows, columns = mask.shape
        links, shared = [], np.empty_like(mask)
        for axis, step in enumerate((rows * columns, columns)):
            own, both = np.moveaxis(mask, axis, 0), np.moveaxis(shared, axis, 0)
            np.logical_and(own[:-1], own[1:], out=both[:-1])
            both[-1] = False
            places = np.flatnonzero(_first_of_runs(shared))
            links.append([self._run_at(places), self._run_at(places + step)])
        first, second = np.hstack(links)
        graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(len(self._starts),) * 2)
        self._count, self._piece_of_run = connected_components(graph, directed=False)

    def _run_at(self, places: Array) -> Array:
        return np.searchsorted(self._starts, places, side="right") - 1

    @property
    def sizes(self) -> Array:
        return np.bincount(self._piece_of_run, self._lengths, self._count)

    def overlaps(self, other: Array) -> Array:
        """How many voxels of each piece are in another mask."""
        starts, lengths = _runs(self._mask & other)
        return np.bincount(self._piece_of_run[self._run_at(starts)], lengths, self._count)

    def mask_of(self, chosen: Array) -> Array:
        """The pieces for which `chosen` is true."""
        kept = chosen[self._piece_of_run]
        starts = self._starts[kept]
        edges = np.column_stack([starts, starts + self._lengths[kept]]).ravel()
        lengths = np.diff(edges, prepend=0, append=self._mask.size)
        return (np.arange(len(lengths)) % 2 == 1).repeat(lengths).reshape(self._mask.shape)


def pieces_with(mask: Array, seeds: Array) -> Array:
    """The connected pieces of a mask that hold a seed."""
    pieces = Pieces(mask)
    return pieces.mask_of(pieces.overlaps(seeds) > 0)


def _first_of_runs(mask: Array) -> Array:
    first = np.empty_like(mask)
    np.greater(mask.ravel()[1:], mask.ravel()[:-1], out=first.ravel()[1:])
    first[..., 0] = mask[..., 0]
    return first


def _runs(mask: Array) -> tuple[Array, Array]:
    """The flat index at which each starts, and its length."""
    mask = np.ascontiguousarray(mask)
    ends = _first_of_runs(mask)
    starts = np.flatnonzero(ends)
    np.greater(mask.ravel()[:-1], mask.ravel()[1:], out=ends.ravel()[:-1])
    ends[..., -1] = mask[..., -1]
    return starts, np.flatnonzero(ends) + 1 - starts
