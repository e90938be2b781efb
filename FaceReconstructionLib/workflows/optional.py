"""The one package that Slicer does not bundle. Only `train` and `evaluate` need it."""

from importlib import import_module

from ..errors import FaceReconstructionError


def require_scikit_learn() -> None:
    try:
        import_module("sklearn")
    except ImportError as error:
        raise FaceReconstructionError(
            "This needs scikit-learn. Install it with: pip install scikit-learn"
        ) from error
