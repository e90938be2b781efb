"""Where a landmark belongs, shown on a model's mean head."""

from functools import cache

from PIL import Image, ImageDraw

from ...geometry.surface import Surface
from ...geometry.vectors import Array
from ...models.head.model import HeadModel
from ...rendering.shaded import BONE, FRONT, SIDE, SKIN, projected, shaded_view
from .contact_sheet import tiled

_SIZE = 190
_BEHIND_MM = 40  # a point this far behind the middle cannot be seen from the front
_VIEWS = {"front": FRONT, "left": SIDE, "right": SIDE * [[1], [-1], [-1]]}


class LandmarkGuide:
    """Pictures of where each of a head model's landmarks belongs, for those who place them.

    Args:
        model: Its mean head is drawn.

    Example:
        ```python
        fr.LandmarkGuide(fr.load_model())("skull_porion_left").save("porion.png")
        ```
    """

    def __init__(self, model: HeadModel) -> None:
        anatomy, mean = model.prior.anatomy, model.prior.shape.mean
        self._marks = model.landmarks
        self._surfaces = {"skin": anatomy.skin_surface(mean), "skull": anatomy.skull_surface(mean)}
        self._plain = cache(self._render)

    def __call__(self, name: str) -> Image.Image | None:
        """Front and side views with the point ringed; None for a name that the model lacks."""
        if name not in self._marks.names:
            return None
        part, point = name.split("_")[0], self._marks[name]
        views = ["front", "right" if name.endswith("_right") else "left"]
        if point[1] < self._surfaces[part].vertices[:, 1].mean() - _BEHIND_MM:
            views = ["right", "left"]
        return tiled(
            [_ringed(self._plain(part, view), self._surfaces[part], _VIEWS[view], point) for view in views], 2
        )

    def _render(self, part: str, view: str) -> Image.Image:
        return shaded_view(self._surfaces[part], _VIEWS[view], SKIN if part == "skin" else BONE, _SIZE)


def _ringed(plain: Image.Image, surface: Surface, view: Array, point: Array) -> Image.Image:
    picture = plain.copy()
    row, column, _ = projected(point, surface.vertices, view, _SIZE)
    ImageDraw.Draw(picture).ellipse([column - 4, row - 4, column + 4, row + 4], fill="red", outline="white")
    return picture
