"""How upright faces age, as a file of its own. It serves any model on the starter model's mesh."""

from functools import lru_cache
from pathlib import Path

from ...models.head.anatomy import Anatomy
from ...models.head.effects import Ageing
from ..archive import read_archive
from .casework import mesh_digest

STARTER_AGEING = Path(__file__).parents[2] / "data" / "starter-ageing.zip"


@lru_cache(maxsize=1)
def starter_ageing(anatomy: Anatomy) -> Ageing | None:
    """None for another mesh."""
    stored = read_archive(STARTER_AGEING, Ageing)
    return stored if stored.mesh == mesh_digest(anatomy) else None
