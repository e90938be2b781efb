"""Many fits on one picture, to be looked over by eye."""

from collections.abc import Sequence

from PIL import Image, ImageDraw

from ..geometry.volume import Volume
from ..models.anatomy import Anatomy
from ..registration.loop import Fit
from .head_views import head_slices

_TILE = 220
_COLUMNS = 3


def fit_strip(volume: Volume, anatomy: Anatomy, fit: Fit, caption: str, flagged: bool) -> Image.Image:
    slices = list(head_slices(volume, anatomy, fit.vertices, fit.pose, _TILE).values())
    strip = tiled([slices[0], slices[1], slices[-1]], 3)
    ImageDraw.Draw(strip).text((4, 2), caption, fill="red" if flagged else "white")
    return strip


def tiled(pictures: Sequence[Image.Image], columns: int = _COLUMNS) -> Image.Image:
    width, height = pictures[0].size
    sheet = Image.new("RGB", (width * columns, height * -(-len(pictures) // columns)))
    for index, picture in enumerate(pictures):
        sheet.paste(picture, (index % columns * width, index // columns * height))
    return sheet
