"""The head model fitted to a surface scan of a face, with no bone to go by."""

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..geometry.cloud import Cloud
from ..geometry.procrustes import Pose, procrustes
from ..geometry.surface import Surface
from ..geometry.vectors import Array, radius_of
from ..models.head.prior import HeadPrior
from ..registration.loop import Fit, Stage, deform, fit_model
from ..registration.nonrigid.icp import Registrar
from ..registration.nonrigid.projection import Registration
from ..verdict import Quality, Verdict
from .placement import cloud_source, head_free_form
from .skull.bone_source import checked_mesh

_NO_POINTS = np.zeros((0, 3))


def skin_template(prior: HeadPrior) -> Surface:
    skin = prior.anatomy.skin_surface(prior.shape.mean)
    return Surface(skin.vertices, skin.triangles[~prior.anatomy.neck_cut[skin.triangles].any(axis=1)])


def find_face(
    prior: HeadPrior, scan: Surface, own: Array = _NO_POINTS, given: Array = _NO_POINTS
) -> tuple[Registration, Verdict]:
    """The model's skin laid on a scan in any pose. `own` and `given` are landmarks on each."""
    anatomy, skin = prior.anatomy, skin_template(prior)
    whole = Registrar(skin, own, prior.shape.basis[anatomy.skin])(scan, given)
    # The face alone is judged: hair, collars and a missing back of the head are no fault.
    face = (anatomy.face & ~anatomy.creases)[anatomy.skin]
    part = Registration(whole.vertices[face], whole.covered[face], whole.distances[face])
    distortion, seen = part.distortion(skin.vertices[face]), part.covered.mean()
    return whole, Verdict.of(
        [
            (distortion > 0.3 or seen < 0.2, Quality.FAILED, "No face was found."),
            (distortion > 0.24, Quality.CHECK, "The model had to be bent far to fit this face."),
            (seen < 0.4, Quality.CHECK, f"The surface shows only {seen:.0%} of a face."),
        ]
    )


def fit_face(prior: HeadPrior, scan: Surface) -> tuple[Fit, Verdict]:
    """The fit's skull is what the joint model expects under this face."""
    found, verdict = find_face(prior, checked_mesh(scan, "face").as_data())
    if verdict.quality == Quality.FAILED:
        raise InputError("No human face was found on this surface.")
    anatomy = prior.anatomy
    mean, face = prior.shape.mean[anatomy.skin], found.covered & anatomy.face[anatomy.skin]
    size = radius_of(found.vertices[face]) / radius_of(mean[face])
    unusual = f"The face is {size:.0%} of the usual size, and the model knows only adults."
    seen = anatomy.skin_surface(found.vertices).cloud[found.covered & prior.on_skin[anatomy.skin]]
    fit = fit_skin(prior, seen, procrustes(mean, found.vertices, face))
    guessed = "None of this face is known to have been seen: it is itself a model's guess."
    doubts = [(not scan.seen.any(), Quality.CHECK, guessed), (not 0.85 < size < 1.17, Quality.CHECK, unusual)]
    return fit, verdict.merged(Verdict.of(doubts))


def fit_skin(prior: HeadPrior, skin: Cloud, start: Pose) -> Fit:
    triangles, fit = prior.anatomy.triangles, Fit.at(prior.shape, start)
    sparse, dense = (cloud_source(prior, prior.on_skin, skin, spacing, 1.0) for spacing in (6.0, 2.5))
    fit = fit_model(prior.shape, triangles, fit, [sparse], (Stage(14, 6, 4), Stage(6, 2.5, 4)))
    free_form = head_free_form(prior, 0.7).starting_from(fit.shape)
    followed = deform(free_form, triangles, fit, [dense], (Stage(5, 1.0), Stage(3.5, 0.7)))
    return replace(fit, shape=np.where(prior.on_skull[:, None], fit.shape, followed.shape))
