"""Many fits on one picture, to be looked over by eye."""

from collections.abc import Sequence

from PIL import Image, ImageDraw

from ...geometry.procrustes import Pose
from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...models.head.anatomy import Anatomy
from .head_views import head_slices

_TILE = 220
_COLUMNS = 3


def fit_strip(
    volume: Volume | None, anatomy: Anatomy, vertices: Array, pose: Pose, hidden: Array | None = None
) -> Image.Image:
    slices = head_slices(volume, anatomy, vertices, pose, _TILE, hidden=hidden, few=True)
    return tiled(list(slices.values()))


def captioned(strip: Image.Image, caption: str, flagged: bool) -> Image.Image:
    ImageDraw.Draw(strip).text((4, 2), caption, fill="red" if flagged else "white")
    return strip


def tiled(pictures: Sequence[Image.Image], columns: int = _COLUMNS) -> Image.Image:
    width, height = pictures[0].size
    sheet = Image.new("RGB", (width * columns, height * -(-len(pictures) // columns)))
    for index, picture in enumerate(pictures):
        sheet.paste(picture, (index % columns * width, index // columns * height))
    return sheet
