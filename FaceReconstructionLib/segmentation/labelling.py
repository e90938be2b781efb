"""The labels that follow from a fit and its image. The fit gives a prior, and the voxels decide."""

from dataclasses import replace
from functools import partial

from ..fitting.scan.defacing import Cut
from ..fitting.scan.findings import Findings
from ..geometry.cloud import search_tree
from ..geometry.record import Coverage
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..imaging.scan import CTScan, MRScan, Scan
from ..io.models.tissues import tissues_of
from ..models.head.anatomy import Part
from ..models.head.prior import HeadPrior
from .ct.labelling import label_ct
from .labels import Label, relabel
from .layout import Layout
from .mr.labelling import label_mr
from .neck import add_neck

_DEFECT_REACH_MM = 8.0
_REMOVED_REACH_MM = 30.0


def prepare_labels(prior: HeadPrior) -> None:
    """Do the part that needs no scan, while one is being read."""
    _ = tissues_of(prior).atlas.fine_levels


def labels_of(prior: HeadPrior, scan: Scan, found: Findings, grid: Volume) -> Volume:
    """On `grid`. For a CT that is the scan as it was given, whose own voxels are read."""
    layout = Layout(prior, found, grid)
    if isinstance(scan, CTScan):
        labels = label_ct(layout, scan)
    else:
        assert isinstance(scan, MRScan)
        labels = label_mr(layout, scan)
        _open_defects(labels, prior, found)
        add_neck(labels, layout, scan)
    if found.cut is not None:
        # In CT a sinus is as blank as the cut, and has been told from it already.
        cleared = [label for label in Label if not (label is Label.AIR and isinstance(scan, CTScan))]
        relabel(
            labels, found.vertices[found.removed], _REMOVED_REACH_MM, partial(_is_gone, found.cut), cleared, 0
        )
    coverage = Coverage.of(scan.shows, found.vertices[prior.anatomy.skull], scan.image.affine)
    return replace(labels, defaced=found.defaced, coverage=coverage)


def _is_gone(cut: Cut, points: Array) -> Array:
    """An MR's sinus can be as blank as a removed face, but lies within the head that is left."""
    return cut.blanks(points) & ((cut.held.sample(points, 0) < 1) | (cut.mask.sample(points, 0) > 0))


def _open_defects(labels: Volume, prior: HeadPrior, found: Findings) -> None:
    if not found.defect.any():
        return
    cranium = prior.anatomy.parts == Part.CRANIUM
    tree, defect = search_tree(found.vertices[cranium]), found.defect[cranium]
    relabel(
        labels,
        found.vertices[found.defect],
        _DEFECT_REACH_MM,
        lambda points: defect[tree.query(points)[1]],
        [Label.CRANIUM],
        Label.SOFT_TISSUE,
    )
