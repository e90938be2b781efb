"""A fitted head with all that the scan says of it, and the labels that follow from both."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.cloud import search_tree
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..models.anatomy import Part
from ..models.head_prior import HeadPrior
from ..threads import together
from .certainty import Certainty, certainty_of
from .defacing import Cut
from .defects import defect_area, find_defects
from .evidence import ScanEvidence, scan_evidence
from .placement import HeadFit, placed_cloud
from .refit import completed
from .scan import Scan
from .segmentation import Label, relabel, segment
from .sinuses import hollow_sinuses
from .weighting import weighting_of


@dataclass(frozen=True, eq=False)
class Findings:
    fit: HeadFit
    vertices: Array  # in the scan's frame; a face that was removed lies flat on the cut
    weighting: str
    evidence: ScanEvidence
    certainty: Certainty
    shown: Array  # (n,) bool: inside what the scan holds
    defect: Array  # (n,) bool: bone that the scan shows to be missing
    defect_cm2: float
    removed: Array  # (n,) bool: taken out by defacing
    cut: Cut | None

    @property
    def defaced(self) -> bool:
        return self.cut is not None


def examine(
    prior: HeadPrior,
    scan: Scan,
    fit: HeadFit,
    cut: Cut | None = None,
    pinned: Array | Sequence[int] = (),
    earlier: Findings | None = None,
) -> Findings:
    """`pinned` are the vertices that the user's points hold, and `earlier` is of the same scan."""
    defect = find_defects(prior, scan, placed_cloud(prior, fit))
    fit = completed(prior, fit, defect) if defect.any() else fit
    head = placed_cloud(prior, fit)
    vertices, removed = cut.flattened(prior, fit) if cut else (head.points, np.zeros(len(head), bool))
    confirmed = head[np.array(pinned, int)].tree.query(head.features, distance_upper_bound=5)[0] < 5
    defect &= ~removed
    before = (earlier.fit.vertices, earlier.certainty) if earlier else None
    certainty, (weighting, evidence) = together(
        lambda: certainty_of(
            prior, scan, head, fit.pose.rotation, confirmed & ~removed, defect | removed, before
        ),
        lambda: (weighting_of(prior, scan, head, fit.pose), scan_evidence(prior, scan, fit)),
    )
    return Findings(
        fit,
        vertices,
        weighting,
        evidence,
        certainty,
        scan.shows(head.points) & ~removed,
        defect,
        defect_area(prior, vertices, defect),
        removed,
        cut,
    )


def labels_of(prior: HeadPrior, scan: Scan, found: Findings, grid: Volume) -> Volume:
    """The meshes filled in, less what the image shows is not there: air in bone, a defect, a removed face."""
    anatomy, vertices = prior.anatomy, found.vertices
    labels, cranium = segment(anatomy, vertices, grid), anatomy.parts == Part.CRANIUM
    hollow_sinuses(labels, anatomy, scan, found.fit)
    if found.defect.any():
        tree, defect = search_tree(vertices[cranium]), found.defect[cranium]
        relabel(
            labels,
            vertices[found.defect],
            8,
            lambda points: defect[tree.query(points)[1]],
            [Label.CRANIUM],
            Label.SOFT_TISSUE,
        )
    if found.cut is not None:
        relabel(labels, vertices[found.removed], 30, found.cut.blanks, list(Label), 0)
    return labels
