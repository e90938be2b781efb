"""Packages that Slicer lacks are installed at first use, and only if the user agrees."""

from importlib import invalidate_caches
from importlib.util import find_spec

import slicer
from slicer.i18n import tr as _

import FaceReconstructionLib as lib
from FaceReconstructionLib.optional import PACKAGES


def ensurePackage(module: str) -> None:
    if find_spec(module) is not None:
        return
    question = _("This needs the Python package {name}. Download and install it now?")
    if not slicer.util.confirmOkCancelDisplay(question.format(name=PACKAGES[module])):
        raise lib.Cancelled
    slicer.util.pip_install(PACKAGES[module])
    invalidate_caches()
