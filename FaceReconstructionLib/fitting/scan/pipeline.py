"""From a volume to a fitted head: the one way for `fit`, batches, Slicer, training and evaluation."""

from dataclasses import dataclass

from ...geometry.procrustes import Pose
from ...geometry.volume import Volume
from ...imaging.scan import Scan
from ...models.head.growth import loosened
from ...models.head.prior import HeadPrior
from ...progress import Progress, portion, silent
from ..placement import HeadFit
from .defacing import Cut, front_view
from .defects import braincase_outside
from .fit import fit_head
from .padding import without_padding
from .sources import skin_search
from .teeth import from_bite


@dataclass(frozen=True, eq=False)
class ScanFit:
    scan: Scan  # without what is not to be gone by: padding, the user's mask, and a face that was removed
    fit: HeadFit
    cut: Cut | None


def prepare(prior: HeadPrior) -> None:
    """Do the part of a first fit that needs no scan, while one is being read."""
    for derive in (skin_search, loosened, braincase_outside, from_bite):
        derive(prior)


def fit_scan(
    prior: HeadPrior,
    volume: Volume,
    whole: Scan | None = None,
    mask: Volume | None = None,
    start: Pose | None = None,
    earlier: HeadFit | None = None,
    progress: Progress = silent,
) -> ScanFit:
    """`whole` is the volume made ready, if it has been. An `earlier` fit is taken as it is."""
    whole = whole or Scan.of(volume)
    scan = without_padding(whole)
    scan = scan if mask is None else scan.without(mask)
    fit = earlier or fit_head(prior, scan, portion(progress, 0, 0.8), start)
    front = front_view(prior, scan, fit)
    cut = Cut.find(prior, volume, whole, fit, front)
    absent = front.unscanned if cut is None else cut.mask
    if absent is not None:  # the first fit took the cut for a face, and crammed the bones behind it
        scan = scan.without(absent)
        fit = earlier or fit_head(prior, scan, portion(progress, 0.8, 1), fit.pose)
    return ScanFit(scan, fit, cut)
