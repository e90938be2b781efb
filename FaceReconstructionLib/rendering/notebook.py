"""A result's picture in a notebook."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image


def png_of(pictures: Sequence[Image.Image]) -> bytes:
    """Pictures of one height, side by side."""
    file = io.BytesIO()
    Image.fromarray(np.hstack([np.asarray(one.convert("RGB")) for one in pictures])).save(file, "PNG")
    return file.getvalue()
