"""The probability of every tissue of the head in an MR, for maps of conductivity or density."""

from enum import IntEnum

import numpy as np

from ...geometry.meshing.raster import voxelise
from ...geometry.procrustes import similarity
from ...geometry.vectors import Array
from ...geometry.volume import bounding_box
from ...imaging.scan import MRScan
from ...models.head.anatomy import Part
from ..brain import Matter, brain_matter
from ..labels import Label
from ..layout import Layout
from .classification import Classification, Tissue, classify
from .shares import FULL, certain, in_batches, interpolated, with_rows


class HeadTissue(IntEnum):
    AIR = 0  # inside the head and around it
    WHITE_MATTER = Matter.WHITE
    GREY_MATTER = Matter.GREY
    CSF = Matter.CSF
    SCALP = 4  # all other soft tissue
    EYES = 5
    COMPACT_BONE = 6  # of skull and spine
    SPONGY_BONE = 7


_BRAIN = slice(HeadTissue.WHITE_MATTER, HeadTissue.CSF + 1)
_MADE_OF = {
    HeadTissue.AIR: [Tissue.AIR],
    HeadTissue.GREY_MATTER: [Tissue.BRAIN],  # until the mixture has parted it
    HeadTissue.CSF: [Tissue.CSF],
    HeadTissue.SCALP: [Tissue.SOFT],
    HeadTissue.EYES: [Tissue.EYE],
    HeadTissue.COMPACT_BONE: [Tissue.COMPACT_BONE, Tissue.COMPACT_SPINE],
    HeadTissue.SPONGY_BONE: [Tissue.SPONGY_BONE, Tissue.SPONGY_SPINE],
}


def tissue_posterior(layout: Layout, scan: MRScan) -> Array:
    """(i, j, k, HeadTissue) on the grid of `layout`, as bytes that add up to about 255.

    Outside the fitted skin all is air, so a removed face stays removed. The labels are this posterior's
    likeliest class, less its specks and with the neck added. Within the brain it is all or nothing.
    """
    grid, classified = (
        layout.grid,
        classify(layout.prior, scan.image, layout.found.fit, layout.found.vertices),
    )
    own, posterior = _shares(classified), certain(np.zeros(grid.voxels.shape, np.uint8))
    flat = posterior.reshape(-1, len(HeadTissue))
    inside = np.flatnonzero(voxelise(layout.surfaces[Label.SOFT_TISSUE], grid))
    for batch in in_batches(inside):
        flat[batch] = interpolated(classified.filled, own, grid, batch) + 0.5
    _part_brain(posterior, layout, scan)
    return posterior


def _shares(classified: Classification) -> Array:
    rows = np.zeros((len(HeadTissue), len(classified.voxels)), np.uint8)
    for tissue, parts in _MADE_OF.items():
        rows[tissue] = FULL * classified.posterior[parts].sum(axis=0) + 0.5
    in_cavity = classified.filled.voxels == Label.INTRACRANIAL
    sure = np.where(in_cavity, np.uint8(HeadTissue.GREY_MATTER), np.uint8(HeadTissue.SCALP))
    return with_rows(sure, classified.voxels, rows)


def _part_brain(posterior: Array, layout: Layout, scan: MRScan) -> None:
    """In place. The classifier knows brain from fluid only near the bone, so the mixture deals both out."""
    total = posterior[..., _BRAIN].sum(axis=-1, dtype=np.uint16).clip(0, FULL).astype(np.uint8)
    cavity = total > FULL // 2
    if not cavity.any():
        return
    box, prior = bounding_box(cavity, 1), layout.prior
    image = scan.image.interpolated_on(layout.grid.cropped(box), np.nan)
    cranium = prior.anatomy.parts == Part.CRANIUM
    to_model = similarity(layout.found.fit.vertices[cranium], prior.shape.mean[cranium])
    matter = brain_matter(image, cavity[box], layout.found.weighting, to_model)
    matter[matter == 0] = Matter.CSF
    for kind in Matter:
        posterior[box][..., kind] = total[box] * (matter == kind)
