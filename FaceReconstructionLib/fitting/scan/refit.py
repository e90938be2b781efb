"""A fit changed in places, without starting again."""

from dataclasses import replace

from ...geometry.procrustes import procrustes
from ...geometry.vectors import Array, at_most
from ...imaging.scan import Scan
from ...models.head.anatomy import Part
from ...models.head.growth import Growth, grown, loosened
from ...models.head.prior import HeadPrior
from ...models.shape_model import Matches
from ...registration.loop import Fit, Stage, deform
from ..layers import in_layers
from ..placement import HeadFit, local_free_form
from .corrections import Corrections, drawn_to, forgetting, in_mask
from .sources import view_of

_LOCAL_STAGES = (Stage(3, 1.0), Stage(2.5, 0.7))


def corrected(
    prior: HeadPrior, scan: Scan, head: HeadFit, corrections: Corrections, forget: bool
) -> tuple[HeadFit, Array]:
    """The fit changed around the user's points and, with `forget`, in the mask; and the pinned vertices."""
    prior, fit = grown(prior, head.growth), Fit(head.pose, head.coefficients, head.shape)
    if forget and corrections.mask is not None:
        fit = forgetting(prior, fit, in_mask(prior, fit, corrections.mask))
    pins = corrections.pins(prior, fit, scan)
    if len(pins.vertices):
        fit, moved = drawn_to(prior, fit, pins)
        # From its new place, the surface may find the edge that it missed before.
        view, bumped = view_of(prior, scan, fit), fit.shape
        sources = [source.within(moved) for source in (view.skin(2.0), *view.bone(fit, 2.5, moved))]
        local = local_free_form(prior, moved).starting_from(bumped, view.detail)
        fit = drawn_to(
            prior, deform(local, prior.anatomy.triangles, fit, [*sources, pins], _LOCAL_STAGES), pins
        )[0]
    return HeadFit(fit.pose, fit.coefficients, in_layers(prior, fit.shape), head.growth), pins.vertices


def completed(prior: HeadPrior, head: HeadFit, defect: Array) -> HeadFit:
    """Across a defect the skull has followed edges that are not bone, and the model's guess is better."""
    prior = grown(prior, head.growth)
    return replace(head, shape=in_layers(prior, forgetting(prior, head, defect).shape))


def recovered(prior: HeadPrior, vertices: Array) -> HeadFit:
    """The fit behind the vertices that an earlier one gave."""
    some = at_most(2000, len(vertices))
    pose = procrustes(prior.shape.mean, vertices, prior.anatomy.parts == Part.CRANIUM)
    shape = pose.inverse()(vertices)
    matches = Matches.of_points(some, shape[some], 8.0)
    growth = Growth.of(loosened(prior).infer(matches)[0])
    return HeadFit(pose, grown(prior, growth).shape.infer(matches)[0], shape, growth)
