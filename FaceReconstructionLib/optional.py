"""The packages that Slicer does not bundle. Each is imported only by the feature that needs it."""

from importlib import import_module
from typing import Any

from .errors import FaceReconstructionError

PACKAGES = {"sklearn": "scikit-learn", "h5py": "h5py", "distributed": "distributed"}


def require(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        name = PACKAGES[module]
        raise FaceReconstructionError(f"This needs {name}. Install it with: pip install {name}") from error
