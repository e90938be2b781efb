"""What casework needs, as a file of its own. The starter model's serves any model on the same mesh."""

from functools import cache
from pathlib import Path

import numpy as np

from ...models.head.anatomy import Anatomy
from ...models.head.casework import Casework
from ...models.head.model import HeadModel
from ..archive import read_archive
from ..digests import digest_of_arrays

STARTER_CASEWORK = Path(__file__).parents[2] / "data" / "starter-casework.zip"


def casework_of(model: HeadModel) -> Casework:
    return model.casework or starter_casework(model.prior.anatomy)


def starter_casework(anatomy: Anatomy) -> Casework:
    """Empty for another mesh."""
    mesh = mesh_digest(anatomy)
    return _stored() if _stored().mesh == mesh else Casework(mesh)


def mesh_digest(anatomy: Anatomy) -> str:
    return digest_of_arrays(anatomy.triangles.astype(np.int32))


@cache
def _stored() -> Casework:
    return read_archive(STARTER_CASEWORK, Casework)
