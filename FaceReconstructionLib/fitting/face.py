"""The head model fitted to a surface scan of a face, with no bone to go by."""

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..geometry.cloud import Cloud
from ..geometry.meshing.repair import repair_mesh
from ..geometry.procrustes import Pose, procrustes
from ..geometry.surface import Surface
from ..geometry.vectors import Array, radius_of
from ..models.head.prior import HeadPrior
from ..registration.loop import Fit, Stage, deform, fit_model
from ..registration.nonrigid.icp import Registrar
from ..registration.nonrigid.projection import Registration
from ..verdict import Quality, Verdict
from .face_search import LEAST_LIKENESS, FaceSearch, below_brows
from .placement import cloud_source, head_free_form
from .skull.bone_source import checked_mesh

_NO_POINTS = np.zeros((0, 3))
# Of the face: the relative change of short chords, which is 0.1 to 0.3 on real ones, and the share seen.
_FORCED, _STRAINED = 0.4, 0.24
_TOO_LITTLE, _LITTLE = 0.2, 0.4
_LIKENESS_IF_STRAINED = 0.55  # bent far enough, the model finds some relief even on an ear
_SOME_SCALP = 0.1  # of it; less is the edge of a scan of the face alone
_HEADWEAR = 0.18  # the distortion of the scalp: 0.1 on a bare one, and 0.2 to 0.45 on hats and big hair
_ADULT_SIZES = (0.85, 1.17)  # beside the mean


class NoFaceError(InputError):
    def __init__(self, message: str = "No human face was found on this surface.") -> None:
        super().__init__(message)


def skin_template(prior: HeadPrior) -> Surface:
    skin = prior.anatomy.skin_surface(prior.shape.mean)
    return Surface(skin.vertices, skin.triangles[~prior.anatomy.neck_cut[skin.triangles].any(axis=1)])


def find_face(
    prior: HeadPrior, scan: Surface, own: Array = _NO_POINTS, given: Array = _NO_POINTS
) -> tuple[Registration, Verdict]:
    """The model's skin laid on a scan in any pose. `own` and `given` are landmarks on each.

    Raises `NoFaceError` unless what it lies on has the relief of a face.
    """
    anatomy, skin = prior.anatomy, skin_template(prior)
    registrar, search = Registrar(skin, own, prior.shape.basis[anatomy.skin]), FaceSearch(prior)
    starts, ambiguous = [], False
    if not registrar.is_posed_by(given):
        faces = search(repair_mesh(scan)[0])
        if not faces:
            raise NoFaceError
        if np.isfinite(given).any():  # the given points choose among them
            starts = [start for face in faces for start in face]
        else:
            starts, ambiguous = faces[0], len(faces) > 1
    whole = registrar.fit(scan, given, starts)[1]
    # The face alone is judged: hair, collars and a missing back of the head are no fault.
    face = (anatomy.face & ~anatomy.creases)[anatomy.skin]
    part = Registration(whole.vertices[face], whole.covered[face], whole.distances[face])
    distortion, seen = part.distortion(skin.vertices[face]), part.covered.mean()
    likeness = search.likeness(skin.moved_to(whole.vertices), whole.covered)
    needed = _LIKENESS_IF_STRAINED if distortion > _STRAINED else LEAST_LIKENESS
    if likeness < needed or distortion > _FORCED or seen < _TOO_LITTLE:
        raise NoFaceError
    return whole, Verdict.of(
        [
            (
                ambiguous,
                Quality.CHECK,
                "The surface has more than one face. Crop it to the one that you mean.",
            ),
            (distortion > _STRAINED, Quality.CHECK, "The model had to be bent far to fit this face."),
            (seen < _LITTLE, Quality.CHECK, f"The surface shows only {seen:.0%} of a face."),
        ]
    )


def fit_face(prior: HeadPrior, scan: Surface) -> tuple[Fit, Verdict]:
    """The fit's skull is what the joint model expects under this face."""
    found, verdict = find_face(prior, checked_mesh(scan, "face").as_data())
    anatomy = prior.anatomy
    if _has_headwear(prior, found):
        found = replace(found, covered=found.covered & below_brows(prior)[anatomy.skin])
        verdict = verdict.noting(["A hat or hair hides the shape of the head, so only the face was used."])
    mean, face = prior.shape.mean[anatomy.skin], found.covered & anatomy.face[anatomy.skin]
    size = radius_of(found.vertices[face]) / radius_of(mean[face])
    unusual = f"The face is {size:.0%} of the usual size, and the model knows only adults."
    seen = anatomy.skin_surface(found.vertices).cloud[found.covered & prior.on_skin[anatomy.skin]]
    fit = fit_skin(prior, seen, procrustes(mean, found.vertices, face))
    guessed = "None of this face is known to have been seen: it is itself a model's guess."
    doubts = [
        (not scan.seen.any(), Quality.CHECK, guessed),
        (not _ADULT_SIZES[0] < size < _ADULT_SIZES[1], Quality.CHECK, unusual),
    ]
    return fit, verdict.merged(Verdict.of(doubts))


def _has_headwear(prior: HeadPrior, found: Registration) -> bool:
    """Whether the scalp lies on something that no scalp is shaped like."""
    anatomy = prior.anatomy
    mean, face = prior.shape.mean[anatomy.skin], anatomy.face[anatomy.skin]
    top = mean[:, 2] > mean[below_brows(prior)[anatomy.skin], 2].max()
    if found.covered[top & ~face].mean() < _SOME_SCALP:
        return False
    return replace(found, covered=found.covered & top).distortion(mean) > _HEADWEAR


def fit_skin(prior: HeadPrior, skin: Cloud, start: Pose) -> Fit:
    triangles, fit = prior.anatomy.triangles, Fit.at(prior.shape, start)
    sparse, dense = (cloud_source(prior, prior.on_skin, skin, spacing, 1.0) for spacing in (6.0, 2.5))
    fit = fit_model(prior.shape, triangles, fit, [sparse], (Stage(14, 6, 4), Stage(6, 2.5, 4)))
    free_form = head_free_form(prior).starting_from(fit.shape, 0.7)
    followed = deform(free_form, triangles, fit, [dense], (Stage(5, 1.0), Stage(3.5, 0.7)))
    return replace(fit, shape=np.where(prior.on_skull[:, None], fit.shape, followed.shape))
