"""All that casework needs, from fitted heads. What they are too few to teach is kept from before."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...imaging.scan import working_volume
from ...io.guides import GuideHead
from ...io.models.casework import mesh_digest
from ...io.volumes.files import read_volume
from ...models.head.casework import Casework, LinearRule, SexRule
from ...models.head.prior import HeadPrior
from ..people import Kind, People, Person
from .eyeballs import find_eyeballs, like_a_t1
from .rules import learn_eyeball_rule, learn_sex_rule
from .waking import learn_waking

FEWEST_EYES, FEWEST_OF_A_SEX = 40, 20  # people


def learn_casework(
    prior: HeadPrior, people: People, earlier: Casework, guide: GuideHead | None = None
) -> Casework:
    """With a `guide`, the template is the one that was made from it."""
    template = people.template.vertices[prior.anatomy.skin].astype(float)
    return replace(
        earlier,
        mesh=mesh_digest(prior.anatomy),
        eyeballs=_eyeballs(prior, people.everyone) or earlier.eyeballs,
        sex=_sex(prior, people.everyone) or earlier.sex,
        waking=learn_waking(prior, guide, template) if guide else earlier.waking,
    )


def _eyeballs(prior: HeadPrior, everyone: Sequence[Person]) -> LinearRule | None:
    """From CTs too: an orbit that is fitted to an MR leans on the eye in it, which real bone does not."""
    scanned = [one for one in everyone if one.kind in (Kind.MR, Kind.CT)]
    if len(scanned) < FEWEST_EYES:
        return None
    heads, centres = [], []
    for one in scanned:
        fit, scan = (*one.bare_skulls, one.fit)[0], read_volume(Path(one.path))
        scan = like_a_t1(working_volume(scan)) if one.kind == Kind.CT else scan
        pair = find_eyeballs(scan, prior.anatomy.landmarks(fit.vertices), fit.pose.rotation)
        if np.isfinite(pair).all():
            heads.append(fit.vertices)
            centres.append(pair)
    return learn_eyeball_rule(prior, heads, np.array(centres)) if len(heads) >= FEWEST_EYES else None


def _sex(prior: HeadPrior, everyone: Sequence[Person]) -> SexRule | None:
    known = [one for one in everyone if one.attributes.sex and one.kind in (Kind.MR, Kind.CT, Kind.SKULL)]
    is_male = np.array([one.attributes.sex == "male" for one in known], bool)
    if min(is_male.sum(), (~is_male).sum()) < FEWEST_OF_A_SEX:
        return None
    rule = learn_sex_rule(prior, [one.fit.vertices for one in known], is_male)
    return SexRule(
        rule, f"the {(~is_male).sum()} women and {is_male.sum()} men that the model was trained on"
    )
