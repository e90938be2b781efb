"""The labels that follow from a fit and its image."""

from dataclasses import replace

from ..fitting.scan.findings import Findings
from ..geometry.cloud import search_tree
from ..geometry.record import Coverage
from ..geometry.volume import Volume
from ..imaging.scan import Scan
from ..models.head.anatomy import Part
from ..models.head.prior import HeadPrior
from .labels import Label, relabel, segment
from .sinuses import hollow_sinuses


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
    coverage = Coverage.of(scan.shows, vertices[anatomy.skull], scan.image.affine)
    return replace(labels, defaced=found.defaced, coverage=coverage)
