"""The labels of a CT."""

from ...geometry.volume import Volume
from ...imaging.scan import CTScan
from ..layout import Layout
from ..sinuses import hollow_sinuses


def label_ct(layout: Layout, scan: CTScan) -> Volume:
    labels = layout.filled.holding(layout.filled.voxels.copy())
    hollow_sinuses(labels, layout.prior.anatomy, scan, layout.found.fit)
    return labels
