"""The tissue atlas and classifier as a file of their own. The starter model's serve any that has none."""

from functools import cache
from pathlib import Path

from ...models.head.atlas import TissueModel
from ...models.head.prior import HeadPrior
from ..archive import read_archive

STARTER_TISSUES = Path(__file__).parents[2] / "data" / "starter-tissues.zip"


def tissues_of(prior: HeadPrior) -> TissueModel:
    return prior.tissues or _starter_tissues()


@cache
def _starter_tissues() -> TissueModel:
    return read_archive(STARTER_TISSUES, TissueModel)
