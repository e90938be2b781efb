"""The packages that Slicer does not bundle. Each is imported only by the feature that needs it."""

from importlib import import_module
from typing import Any

from .errors import PackageError

PACKAGES = {
    "sklearn": "scikit-learn",
    "h5py": "h5py",
    "nibabel": "nibabel",
    "distributed": "distributed",
    "mne": "mne",
    "highdicom": "highdicom",
}
_LONGEST_FAULT = 200  # some packages explain themselves for pages


def require(module: str) -> Any:
    try:
        return import_module(module)
    except Exception as error:  # one built for another numpy, or half removed, may raise anything
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == module
        fault = "" if is_absent else " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_FAULT]
        raise PackageError(PACKAGES[module], fault) from error
