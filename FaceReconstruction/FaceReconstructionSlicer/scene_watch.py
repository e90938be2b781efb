"""Upkeep of the scene that must not wait for one of our panels to be opened."""

from functools import cache

import slicer

from .stored_models import hideStoredModels, removeUnusedModels


@cache
def watchScene() -> None:
    """Each module calls this as it is loaded, and the first call counts."""
    scene = slicer.mrmlScene
    scene.AddObserver(scene.EndImportEvent, hideStoredModels, 100)  # before Slicer builds its tree
    scene.AddObserver(scene.NodeRemovedEvent, removeUnusedModels)
    hideStoredModels()
