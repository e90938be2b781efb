"""All that is measured of a fit for its verdict. The fields are keys of `evidence` in result.json."""

from dataclasses import dataclass, field

import numpy as np

from ...geometry.cloud import Cloud, search_tree
from ...geometry.vectors import Array, length
from ...imaging.scan import Scan
from ...models.head.anatomy import Part
from ...models.head.limits import WHOLE_HEAD, Measured
from ...models.head.prior import HeadPrior
from ...models.head.regions import Region
from ..placement import HeadFit, placed_cloud, supported
from ..scan.sources import CLOSE_MM, view_of
from .proportions import dentition, eyelids, face_size, relative_size, stretch
from .regional import Observation, measure_regions
from .second_head import second_head

_ON_BONE_MM, _NEAR_SKULL_MM = 2.0, 15.0
_LID_POINTS = 20  # about a third of the middle of an orbit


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
    oddity: float  # the Mahalanobis distance per mode: the root mean square of the coefficients
    strain_mm: float  # how far the fit had to leave the model
    relative_size: float  # of the cranium, against the model's mean
    face_size: float = 1.0  # of the middle of the face, likewise
    opening: float = 0.0  # of the jaw, in degrees, where that is beyond the usual
    regions: Measured = field(default_factory=dict)  # what the verdict is read from


@dataclass(frozen=True)
class SkullEvidence:
    """Shares from 0 to 1, and the rest as for a scan."""

    facial_support: float  # of the upper face's front that has bone at it
    jaw_support: float
    vault_support: float
    explained: float  # of the bone near the fitted skull that lies on it
    oddity: float
    strain_mm: float
    relative_size: float
    has_eyelids: bool  # both orbits are closed in front, as in skin and never in bone
    regions: Measured = field(default_factory=dict)


def scan_evidence(prior: HeadPrior, scan: Scan, fit: HeadFit, seen: Array, confirmed: Array) -> ScanEvidence:
    """`seen` and `confirmed` say for each vertex whether the scan holds it, and whether it bears it out."""
    anatomy, view = prior.anatomy, view_of(prior, scan)
    observed = Observation(prior, fit, seen, confirmed, scan.skin, view.bone_points)
    face, skin, vault, jaw = (
        prior.spread(region, 6.0)
        for region in (anatomy.face, prior.on_skin, anatomy.vault, anatomy.parts == Part.MANDIBLE)
    )
    return ScanEvidence(
        face_in_view=_share(seen[face]),
        vault_in_view=_share(seen[vault]),
        jaw_in_view=_share(seen[jaw]),
        face_support=_share(confirmed[face][seen[face]]),
        skin_support=_share(confirmed[skin][seen[skin]]),
        vault_support=_share(confirmed[vault][seen[vault]]),
        likeness=view.likeness(placed_cloud(prior, fit)),
        oddity=_root_mean_square(fit.coefficients),
        strain_mm=float(length(observed.free_form)[prior.on_skull | anatomy.face].mean()),
        relative_size=relative_size(prior, fit),
        face_size=face_size(prior, fit, has_skin=True),
        opening=float(np.degrees(fit.growth.opening)),
        regions=_measured(observed),
    )


def bone_support(prior: HeadPrior, head: Cloud, bone: Cloud, region: Array) -> float:
    """The share of a region of the fitted `head` that has bone at it."""
    return _share(supported(head[prior.spread(region, 4.0)], bone, _ON_BONE_MM))


def skull_evidence(prior: HeadPrior, bone: Cloud, fit: HeadFit, inferred: Array) -> SkullEvidence:
    """`inferred` says for each vertex of the skull whether `bone` has nothing there."""
    anatomy, head = prior.anatomy, placed_cloud(prior, fit)
    seen, confirmed = np.zeros((2, len(head)), bool)
    seen[anatomy.skull] = ~inferred
    confirmed[anatomy.skull] = supported(head[anatomy.skull], bone, CLOSE_MM)
    observed = Observation(prior, fit, seen, confirmed, None, bone)
    facial_support, jaw_support, vault_support = (
        bone_support(prior, head, bone, region)
        for region in (prior.regions.facial_bone, anatomy.parts == Part.MANDIBLE, anatomy.vault)
    )
    skull, some = head[prior.on_skull], bone.thinned(5.0)
    near = np.isfinite(search_tree(skull.points).query(some.points, distance_upper_bound=_NEAR_SKULL_MM)[0])
    return SkullEvidence(
        facial_support,
        jaw_support,
        vault_support,
        explained=_share(supported(some[near], skull, _ON_BONE_MM)),
        oddity=_root_mean_square(fit.coefficients),
        strain_mm=float(length(observed.free_form)[prior.on_skull].mean()),
        relative_size=relative_size(prior, fit),
        has_eyelids=eyelids(prior, bone, fit) > _LID_POINTS,
        regions=_measured(observed),
    )


def _measured(observed: Observation) -> Measured:
    prior, fit, measured = observed.prior, observed.fit, measure_regions(observed)
    if "bone_support" in measured[Region.JAWS]:
        measured[Region.JAWS] |= dentition(prior, fit.shape, observed.seen)
    # In CT a second head's skin may have been cleared away with the couch, but its bone never is.
    data, layer = (observed.skin, prior.on_skin) if observed.bone is None else (observed.bone, prior.on_skull)
    assert data is not None
    size = relative_size(prior, fit)
    whole = {
        "cranium_size": size,
        "overall_size": size,
        "face_size": face_size(prior, fit, observed.skin is not None),
        "second_head": second_head(prior, fit, data, layer),
    }
    probes = np.concatenate([prior.spread(on_layer, 6.0) for on_layer in observed.layers.values()])
    stretched = stretch(observed.grown_prior, observed.shape, probes[observed.supported[probes]])
    measured[WHOLE_HEAD] = whole if stretched is None else whole | {"stretch": stretched}
    return {
        str(region): {name: round(float(value), 3) for name, value in values.items()}
        for region, values in measured.items()
    }


def _share(mask: Array) -> float:
    return float(mask.mean()) if len(mask) else 0.0


def _root_mean_square(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
