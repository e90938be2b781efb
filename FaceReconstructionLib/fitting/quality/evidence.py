"""How much of a fit the data bears out."""

from dataclasses import dataclass

import numpy as np

from ...geometry.cloud import Cloud
from ...geometry.vectors import Array, length
from ...imaging.scan import Scan
from ...models.head.anatomy import Part
from ...models.head.growth import grown
from ...models.head.prior import HeadPrior
from ..placement import HeadFit, placed_cloud, supported
from ..scan.sources import view_of
from .departure import oddity, relative_size, share, strain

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
    face_size: float = 1.0  # of the middle of the face, likewise
    opening: float = 0.0  # of the jaw, in degrees, where that is beyond the usual


def scan_evidence(prior: HeadPrior, scan: Scan, fit: HeadFit) -> ScanEvidence:
    anatomy, head = prior.anatomy, placed_cloud(prior, fit)
    face, skin, vault, jaw = (
        head[prior.spread(region, 6.0)]
        for region in (anatomy.face, prior.on_skin, anatomy.vault, anatomy.parts == Part.MANDIBLE)
    )

    def support(probes: Cloud, target: Cloud) -> float:
        return share(supported(probes[scan.shows(probes.points)], target, _CLOSE_MM))

    view = view_of(prior, scan)
    return ScanEvidence(
        face_in_view=share(scan.shows(face.points)),
        vault_in_view=share(scan.shows(vault.points)),
        jaw_in_view=share(scan.shows(jaw.points)),
        face_support=support(face, scan.skin),
        skin_support=support(skin, scan.skin),
        vault_support=view.vault_support(head),
        likeness=view.likeness(head),
        oddity=oddity(fit),
        strain_mm=strain(grown(prior, fit.growth), fit, prior.on_skull | anatomy.face),
        relative_size=relative_size(prior, fit),
        face_size=_face_size(prior, fit.shape) / _face_size(prior, prior.shape.mean),
        opening=float(np.degrees(fit.growth.opening)),
    )


def _face_size(prior: HeadPrior, shape: Array) -> float:
    marks = prior.anatomy.landmarks(shape)
    spans = (
        ("skin_nasion", "skin_labrale_superius"),
        ("skin_tragion_left", "skin_tragion_right"),
        ("skin_tragion_left", "skin_subnasale"),
        ("skin_tragion_right", "skin_subnasale"),
    )
    return float(np.prod([length(marks[a] - marks[b]) for a, b in spans]) ** (1 / len(spans)))
