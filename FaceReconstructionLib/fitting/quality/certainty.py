"""For each vertex of a fit: whether the image bears it out, and how far off it may be."""

from dataclasses import dataclass

import numpy as np

from ...geometry.cloud import Cloud, search_tree
from ...geometry.vectors import Array, at_most, dot, length
from ...imaging.scan import Modality, Scan
from ...models.head.prior import HeadPrior
from ...models.shape_model import Matches
from ...threads import in_chunks
from ..placement import supported
from ..scan.sources import view_of

_CLOSE_MM, _UNMOVED_MM = 1.5, 0.2
# The error where the image supports a vertex: of the skin, and of the vault and the other bones.
_SEEN_SKIN_MM, _SEEN_BONE_MM = 0.4, {Modality.CT: (0.5, 0.5), Modality.MR: (0.8, 1.3)}
_UNSEEN_MM = 1.7  # what the model leaves of a new head, even with the rest of it known
_INDEPENDENT_POINTS = 60
_AT_ONCE = 1000  # vertices, whose modes stay in the cache


@dataclass(frozen=True, eq=False)
class Certainty:
    supported: Array  # (n,) bool
    uncertainty: Array  # (n,) mm: the SD of the error along the normal


def certainty_of(
    prior: HeadPrior,
    scan: Scan,
    head: Cloud,
    rotation: Array,
    confirmed: Array,
    refuted: Array,
    earlier: tuple[Array, Array] | None = None,
) -> Certainty:
    """`confirmed` and `refuted` vertices are known from elsewhere: the user's points, or a defect.

    `earlier` is the vertices of a fit to the same scan and their support, which holds where they are unmoved.
    """
    anatomy, seen = prior.anatomy, np.zeros(len(head), bool)
    seen[prior.on_skin] = supported(head[prior.on_skin], scan.skin, _CLOSE_MM)
    moved = prior.on_skull & (earlier is None or length(head.points - earlier[0]) > _UNMOVED_MM)
    seen |= view_of(prior, scan).bone_seen(head, moved)
    if earlier is not None:
        seen |= earlier[1] & prior.on_skull & ~moved
    on_vault = anatomy.vault | anatomy.vault[anatomy.opposite]
    floor = np.select([on_vault, prior.on_skull], _SEEN_BONE_MM[scan.modality], _SEEN_SKIN_MM)
    seen = (seen & scan.shows(head.points) & ~refuted) | confirmed
    floor = floor * np.sqrt(max(1.0, scan.blur / 1.5))

    normals, known = (head.normals @ rotation).astype(np.float32), np.flatnonzero(seen)
    some = known[at_most(1500, len(known))]
    variances = (floor[some] ** 2 + 0.5) * len(some) / _INDEPENDENT_POINTS
    precision = prior.shape.infer(Matches(some, prior.shape.mean[some], normals[some], variances))[1]
    whitening = np.linalg.inv(np.linalg.cholesky(precision)).T.astype(np.float32)
    guessed, places = np.flatnonzero(~seen), np.column_stack([head.features, 100.0 * anatomy.parts])

    def model_variances(some: slice) -> Array:
        along = (normals[guessed[some], None] @ prior.shape.basis[guessed[some]])[:, 0] @ whitening
        return dot(along, along)

    gaps = search_tree(places[known]).query(places[guessed], eps=0.5, distance_upper_bound=40)[0]
    unseen = np.zeros(len(head))
    unseen[guessed] = in_chunks(model_variances, len(guessed), _AT_ONCE) + _UNSEEN_MM**2
    unseen[guessed] *= 1 - np.exp(-gaps / 12)
    return Certainty(seen, np.sqrt(floor**2 + unseen).astype(np.float32))
