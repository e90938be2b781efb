"""The labels that follow from a fit and its image. The fit gives a prior, and the voxels decide."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..fitting.scan.defacing import Cut
from ..fitting.scan.findings import Findings
from ..geometry.cloud import search_tree
from ..geometry.record import Coverage
from ..geometry.vectors import Array, length
from ..geometry.volume import Volume
from ..imaging.scan import CTScan, MRScan, Scan
from ..io.models.tissues import tissues_of
from ..models.head.anatomy import Part
from ..models.head.prior import HeadPrior
from .ct.labelling import label_ct
from .labels import Label, box_around, relabel
from .layout import Layout
from .mr.features import Contrast
from .mr.labelling import label_mr
from .neck import add_neck

_DEFECT_REACH_MM = 8.0
_REMOVED_REACH_MM = 30.0
_UNMOVED_MM = 0.1
_MOVED_REACH_MM = 6.0  # so far from itself, a surface still sways the labels
_RIM_MM = 10.0  # labelled with a part and thrown away, since the blurs feel the edge of a grid so far


@dataclass(frozen=True, eq=False)
class Labelling:
    """Labels, with what a refit needs in order to make only a part of them again."""

    labels: Volume
    vertices: Array  # of the fit that they follow
    contrast: Contrast  # empty if no part can be made alone: in a CT, or a head that has lost bone or face


def prepare_labels(prior: HeadPrior) -> None:
    """Do the part that needs no scan, while one is being read."""
    _ = tissues_of(prior).atlas.fine_levels


def labels_of(prior: HeadPrior, scan: Scan, found: Findings, grid: Volume) -> Volume:
    """On `grid`. For a CT that is the scan as it was given, whose own voxels are read."""
    return label_scan(prior, scan, found, grid).labels


def label_scan(
    prior: HeadPrior, scan: Scan, found: Findings, grid: Volume, earlier: Labelling | None = None
) -> Labelling:
    """As `labels_of`. The `earlier` labels of this scan stand where the fit has not moved."""
    layout, is_intact = Layout(prior, found, grid), found.cut is None and not found.defect.any()
    contrast: Contrast = ()
    if isinstance(scan, CTScan):
        labels = label_ct(layout, scan)
    else:
        assert isinstance(scan, MRScan)
        if earlier and earlier.contrast and is_intact and earlier.labels.has_grid_of(grid):
            labels, contrast = _relabelled(layout, scan, earlier), earlier.contrast
        else:
            labels, contrast = label_mr(layout, scan)
        _open_defects(labels, prior, found)
        add_neck(labels, layout, scan)
    if found.cut is not None:
        # In CT a sinus is as blank as the cut, and has been told from it already.
        cleared = [label for label in Label if not (label is Label.AIR and isinstance(scan, CTScan))]
        relabel(
            labels, found.vertices[found.removed], _REMOVED_REACH_MM, partial(_is_gone, found.cut), cleared, 0
        )
    coverage = Coverage.of(scan.shows, found.vertices[prior.anatomy.skull], scan.image.affine)
    labels = replace(labels, defaced=found.defaced, coverage=coverage)
    return Labelling(labels, found.vertices, contrast if is_intact else ())


def _relabelled(layout: Layout, scan: MRScan, earlier: Labelling) -> Volume:
    labels, vertices = Volume(earlier.labels.voxels.copy(), layout.grid.affine), layout.found.vertices
    moved = length(vertices - earlier.vertices) > _UNMOVED_MM
    if moved.any():
        places = np.vstack([vertices[moved], earlier.vertices[moved]])
        box, rimmed = (box_around(labels, places, _MOVED_REACH_MM + rim) for rim in (0, _RIM_MM))
        layout = Layout(layout.prior, layout.found, labels.cropped(rimmed))
        again = np.empty_like(labels.voxels)
        again[rimmed] = label_mr(layout, scan, earlier.contrast)[0].voxels
        labels.voxels[box] = again[box]
    return labels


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
