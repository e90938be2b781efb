"""Upkeep of the scene that must not wait for one of our panels to be opened."""

from functools import cache
from typing import Any

import slicer

from ..state.migration import migrateSettings
from .marks import markOnceLoaded, migrateMarks
from .stored_models import hideStoredModels, removeUnusedHelpers


@cache
def watchScene() -> None:
    """Each module calls this as it is loaded, and the first call counts."""
    scene = slicer.mrmlScene
    scene.AddObserver(scene.EndImportEvent, _migrate, 100)  # before the panels and the tree read the scene
    scene.AddObserver(scene.NodeAddedEvent, markOnceLoaded)
    scene.AddObserver(scene.NodeRemovedEvent, removeUnusedHelpers)
    _migrate()


def _migrate(*event: Any) -> None:
    migrateSettings()
    migrateMarks()
    hideStoredModels()
