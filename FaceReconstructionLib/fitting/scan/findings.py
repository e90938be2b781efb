"""A fitted head with all that the scan says of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...geometry.record import Record
from ...geometry.vectors import Array
from ...imaging.scan import Scan
from ...models.head.prior import HeadPrior
from ...threads import together
from ..placement import HeadFit, placed_cloud
from ..quality.certainty import Certainty, certainty_of
from ..quality.evidence import ScanEvidence, scan_evidence
from .defacing import Cut
from .defects import defect_area
from .refit import completed
from .sources import view_of

_PINNED_MM = 5.0  # a user's point vouches for the surface about as far as the next vertices


@dataclass(frozen=True, eq=False)
class Findings:
    fit: HeadFit
    vertices: Array  # in the scan's frame; a face that was removed lies flat on the cut
    weighting: str
    evidence: ScanEvidence
    certainty: Certainty
    shown: Array  # (n,) bool: inside what the scan holds, and not a tooth that it lacks
    defect: Array  # (n,) bool: bone that the scan shows to be missing
    defect_cm2: float
    removed: Array  # (n,) bool: taken out by defacing
    cut: Cut | None

    @property
    def defaced(self) -> bool:
        return self.cut is not None

    @property
    def record(self) -> Record:
        """For each vertex of the head. Whether the image bears a seen one out is in `certainty`."""
        return Record.of(self.defect | ~self.shown, self.removed)


@dataclass(frozen=True, eq=False)
class MissingBone:
    """Vertices that stand where the scan shows that there is no bone."""

    defect: Array  # (n,) bool
    teeth: Array  # (n,) bool
    with_teeth: HeadFit  # what the verdict judges, lest drawing the teeth pass for strain


def allow_for_missing_bone(prior: HeadPrior, scan: Scan, fit: HeadFit) -> tuple[HeadFit, MissingBone]:
    """The last step of a fit: the model's guess across a defect, and no teeth in a toothless jaw."""
    view = view_of(prior, scan)
    defect = view.defects(placed_cloud(prior, fit))
    whole = completed(prior, fit, defect) if defect.any() else fit
    fit, teeth = view.without_lost_teeth(whole)
    return fit, MissingBone(defect, teeth, whole)


def examine(
    prior: HeadPrior,
    scan: Scan,
    fit: HeadFit,
    missing: MissingBone,
    cut: Cut | None = None,
    pinned: Array | Sequence[int] = (),
    earlier: Findings | None = None,
    guessed: Array | bool = False,
) -> Findings:
    """`pinned` are the vertices that the user's points hold, and `earlier` is of the same scan.

    What the fit that this one goes on from had `guessed` stays a guess, unless the image now bears it out.
    """
    view, head = view_of(prior, scan), placed_cloud(prior, fit)
    vertices, removed = cut.flattened(prior, fit) if cut else (head.points, np.zeros(len(head), bool))
    confirmed = (
        head[np.array(pinned, int)].tree.query(head.features, distance_upper_bound=_PINNED_MM)[0] < _PINNED_MM
    )
    defect = missing.defect & ~removed
    before = (earlier.fit.vertices, earlier.certainty) if earlier else None
    certainty, weighting = together(
        lambda: certainty_of(
            prior, scan, head, fit.pose.rotation, confirmed & ~removed, defect | removed, before
        ),
        lambda: view.weighting(head, fit.pose),
    )
    shown = scan.shows(head.points) & ~removed & ~(guessed & ~certainty.supported)
    evidence = scan_evidence(prior, scan, missing.with_teeth, shown & ~defect, certainty.supported)
    return Findings(
        fit,
        vertices,
        weighting,
        evidence,
        certainty,
        shown & ~(missing.teeth & ~confirmed),
        defect,
        defect_area(prior, vertices, defect),
        removed,
        cut,
    )
