"""How much of a fit the data bears out."""

from dataclasses import dataclass

import numpy as np

from ..geometry.cloud import Cloud
from ..geometry.vectors import Array, length
from ..models.anatomy import Part
from ..models.head_prior import HeadPrior
from ..registration.loop import Fit
from .mr_bone import likeness, vault_sources
from .placement import placed_cloud, supported
from .scan import Modality, Scan

_CLOSE_MM = 1.5


@dataclass(frozen=True)
class ScanEvidence:
    """Shares from 0 to 1. A support is the share of what is in view that the image confirms."""

    face_in_view: float
    vault_in_view: float
    jaw_in_view: float
    face_support: float
    skin_support: float
    vault_support: float
    likeness: float | None  # the correlation of an MR's inside with the cohort's; None for CT
    oddity: float  # the root mean square of the coefficients, in SD
    strain_mm: float  # how far the fit had to leave the model
    relative_size: float  # of the cranium, against the model's mean


def scan_evidence(prior: HeadPrior, scan: Scan, fit: Fit) -> ScanEvidence:
    anatomy, head = prior.anatomy, placed_cloud(prior, fit)
    face, skin, vault, jaw = (
        head[prior.spread(region, 6.0)]
        for region in (anatomy.face, prior.on_skin, anatomy.vault, anatomy.parts == Part.MANDIBLE)
    )

    def support(probes: Cloud, target: Cloud) -> float:
        return share(supported(probes[scan.image.covers(probes.points)], target, _CLOSE_MM))

    if scan.modality is Modality.CT:
        vault_support = support(vault, scan.bone)
    else:
        outer = vault_sources(prior, scan.image, head, 9.0)[0]
        vault_support = share(outer.likelihoods[:, np.abs(outer.offsets) <= _CLOSE_MM].sum(axis=1) > 0.5)
    return ScanEvidence(
        face_in_view=share(scan.image.covers(face.points)),
        vault_in_view=share(scan.image.covers(vault.points)),
        jaw_in_view=share(scan.image.covers(jaw.points)),
        face_support=support(face, scan.skin),
        skin_support=support(skin, scan.skin),
        vault_support=vault_support,
        likeness=likeness(prior, scan.image, head) if scan.modality is Modality.MR else None,
        oddity=oddity(fit),
        strain_mm=strain(prior, fit, prior.on_skull | anatomy.face),
        relative_size=relative_size(prior, fit),
    )


def share(mask: Array) -> float:
    return float(mask.mean()) if len(mask) else 0.0


def oddity(fit: Fit) -> float:
    return float(np.sqrt(np.mean(fit.coefficients**2)))


def strain(prior: HeadPrior, fit: Fit, region: Array) -> float:
    return float(length(fit.shape - prior.shape.instance(fit.coefficients))[region].mean())


def relative_size(prior: HeadPrior, fit: Fit) -> float:
    cranium = prior.anatomy.parts == Part.CRANIUM
    return float(np.sqrt(fit.shape[cranium].var(axis=0).sum() / prior.shape.mean[cranium].var(axis=0).sum()))
