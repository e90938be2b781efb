"""A fitted head with all that the scan says of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry.cloud import Cloud
from ...geometry.record import Record
from ...geometry.vectors import Array
from ...imaging.scan import Scan
from ...models.head.prior import HeadPrior
from ...threads import one_blas_thread, together
from ..placement import HeadFit, placed_cloud
from ..quality.certainty import Certainty, certainty_of
from ..quality.evidence import ScanEvidence, scan_evidence
from .defacing import Cut
from .defects import defect_area
from .refit import completed
from .sources import view_of

_PINNED_MM = 5.0  # a user's point vouches for the surface about as far as the next vertices


@dataclass(frozen=True, eq=False)
class MissingBone:
    """Vertices that stand where the scan shows that there is no bone."""

    defect: Array  # (n,) bool
    teeth: Array  # (n,) bool
    with_teeth: HeadFit  # what the verdict judges, lest drawing the teeth pass for strain


@dataclass(frozen=True, eq=False)
class Findings:
    """The labels need only the fields. The rest is found when asked for, so the two can go on at once."""

    prior: HeadPrior
    scan: Scan
    fit: HeadFit
    head: Cloud  # the fit in the scan's frame
    vertices: Array  # the same, but that a face that was removed lies flat on the cut
    missing: MissingBone
    removed: Array  # (n,) bool: taken out by defacing
    cut: Cut | None
    confirmed: Array  # (n,) bool: vouched for by the user's points
    guessed: Array | bool  # by the fit that this one goes on from
    before: tuple[Array, Array] | None  # that fit's vertices and which were supported, if of the same scan

    @property
    def defaced(self) -> bool:
        return self.cut is not None

    @property
    def defect(self) -> Array:
        """(n,) bool: bone that the scan shows to be missing."""
        return self.missing.defect & ~self.removed

    @cached_property
    def defect_cm2(self) -> float:
        return defect_area(self.prior, self.vertices, self.defect)

    @cached_property
    def weighting(self) -> str:
        return view_of(self.prior, self.scan).weighting(self.head, self.fit.pose)

    @cached_property
    @one_blas_thread
    def certainty(self) -> Certainty:
        confirmed, refuted = self.confirmed & ~self.removed, self.defect | self.removed
        rotation = self.fit.pose.rotation
        return certainty_of(self.prior, self.scan, self.head, rotation, confirmed, refuted, self.before)

    @cached_property
    def _in_view(self) -> Array:
        in_view = self.scan.shows(self.head.points) & ~self.removed
        return in_view & ~(self.guessed & ~self.certainty.supported) if np.any(self.guessed) else in_view

    @property
    def shown(self) -> Array:
        """(n,) bool: inside what the scan holds, and not a tooth that it lacks."""
        return self._in_view & ~(self.missing.teeth & ~self.confirmed)

    @cached_property
    @one_blas_thread
    def evidence(self) -> ScanEvidence:
        seen = self._in_view & ~self.defect
        return scan_evidence(self.prior, self.scan, self.missing.with_teeth, seen, self.certainty.supported)

    @property
    def record(self) -> Record:
        """For each vertex of the head. Whether the image bears a seen one out is in `certainty`."""
        return Record.of(self.defect | ~self.shown, self.removed)


def allow_for_missing_bone(prior: HeadPrior, scan: Scan, fit: HeadFit) -> tuple[HeadFit, MissingBone]:
    """The last step of a fit: the model's guess across a defect, and no teeth in a toothless jaw."""
    view = view_of(prior, scan)
    defect, (toothless, teeth) = together(
        lambda: view.defects(placed_cloud(prior, fit)), lambda: view.without_lost_teeth(fit)
    )
    if defect.any():  # which is rare, and moves the whole shape a little
        fit = completed(prior, fit, defect)
        toothless, teeth = view.without_lost_teeth(fit)
    return toothless, MissingBone(defect, teeth, fit)


def examine(
    prior: HeadPrior,
    scan: Scan,
    fit: HeadFit,
    missing: MissingBone,
    cut: Cut | None = None,
    pinned: Array | Sequence[int] = (),
    before: tuple[Array, Array] | None = None,
    guessed: Array | bool = False,
) -> Findings:
    """`pinned` are the vertices that the user's points hold, and `before` is as in `Findings`.

    What the fit that this one goes on from had `guessed` stays a guess, unless the image now bears it out.
    """
    head = placed_cloud(prior, fit)
    vertices, removed = cut.flattened(prior, fit) if cut else (head.points, np.zeros(len(head), bool))
    confirmed = (
        head[np.array(pinned, int)].tree.query(head.features, distance_upper_bound=_PINNED_MM)[0] < _PINNED_MM
    )
    return Findings(prior, scan, fit, head, vertices, missing, removed, cut, confirmed, guessed, before)
