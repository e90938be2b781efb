"""One self-contained HTML page."""

import base64
import io
from collections.abc import Mapping, Sequence
from functools import partial
from html import escape

from PIL import Image

from .. import __version__
from ..threads import together
from ..verdict import Verdict

_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; max-width: 1320px; margin: 2em auto; padding: 0 1em }
figure { display: inline-block; margin: 0 8px 12px 0; vertical-align: top } img { max-width: 100% }
figcaption, footer { color: #555; font-size: 14px } footer { margin-top: 2em }
td, th { text-align: left; padding: 2px 18px 2px 0 }
.quality { padding: 2px 10px; border-radius: 4px; color: white }
.good { background: #1e7a3c } .check { background: #a86400 } .failed { background: #b3261e }
"""


class Page:
    """Built from the top down. All text is escaped."""

    def __init__(self, title: str, verdict: Verdict) -> None:
        self._title = escape(title)
        self._body = [
            f"<h1>{self._title}</h1>",
            f'<p>Quality: <strong class="quality {verdict.quality}">{verdict.quality}</strong></p>',
            "<ul>" + "".join(f"<li>{escape(warning)}</li>" for warning in verdict.warnings) + "</ul>",
        ]

    def section(self, heading: str, text: str = "") -> None:
        self._body.append(f"<h2>{escape(heading)}</h2><p>{escape(text)}</p>")

    def pictures(self, by_caption: Mapping[str, Image.Image], photographs: bool = False) -> None:
        """Photographs, such as slices, may lose a little to be much smaller."""
        kind = "jpeg" if photographs else "png"

        def address(image: Image.Image) -> str:
            encoded = io.BytesIO()
            image.save(encoded, kind, compress_level=1, quality=90, subsampling=0)
            return f"data:image/{kind};base64," + base64.b64encode(encoded.getvalue()).decode()

        sources = together(*(partial(address, image) for image in by_caption.values()))
        for caption, source in zip(by_caption, sources, strict=True):
            text = escape(caption)
            self._body.append(
                f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'
            )

    def row(self, by_caption: Mapping[str, Image.Image]) -> None:
        self._body.append("<div>")
        self.pictures(by_caption)
        self._body.append("</div>")

    def drawing(self, svg: str) -> None:
        self._body.append(f"<figure>{svg}</figure>")

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        lines = ("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in rows)
        self._body.append("<table>" + "".join(lines) + "</table>")

    def html(self) -> str:
        return (
            f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><title>{self._title}</title>'
            f"<style>{_STYLE}</style></head><body>\n" + "\n".join(self._body) + "\n"
            f"<footer>FaceReconstruction {__version__}. For research use only; not a medical device.</footer>"
            "</body></html>\n"
        )
