"""Scenes of release 0.1, which kept each setting under its widget's name, and a choice as its row."""

import json

import slicer

from .fields import Reference, References, State
from .settings import SETTINGS, ReconstructionSettings

# The lists as that release showed them. These never change, whatever becomes of the panels.
_ROWS: dict[tuple[str, str], tuple[str | None, ...]] = {
    ("Landmarking", "protocolComboBox"): ("face", "skull", "own list", "template"),
    ("ModelBuilding", "sourceComboBox"): ("nodes", "folder"),
    ("ModelBuilding", "methodComboBox"): ("icp", "distance-map", "hutton"),
    ("ModelBuilding", "plotComboBox"): (
        *("scores", "groups", "variance"),
        *("compactness", "generalisation", "specificity"),
    ),
    ("MRIFitting", "taskComboBox"): ("fit", "reconstruct"),
    ("Reconstruction", "sexComboBox"): (None, "female", "male"),
    ("Reconstruction", "methodComboBox"): ("blend", "paysan", "joint", "cca", "markers", "dense-depths"),
}


def migrateSettings() -> None:
    """What is moved is taken away, so a second run changes nothing."""
    for module, kind in SETTINGS.items():
        node = slicer.mrmlScene.GetSingletonNode(module, "vtkMRMLScriptedModuleNode")
        if node is not None:
            _migrate(module, kind(node))


def _migrate(module: str, settings: State) -> None:
    node = settings.node
    if isinstance(settings, ReconstructionSettings) and node.HasParameter("segmentSelector"):
        settings.segment = node.GetParameter("segmentSelector")  # this one was not JSON
        node.UnsetParameter("segmentSelector")
    for field in settings.fields():
        old = field.widget
        if isinstance(field, Reference | References):
            for index in range(node.GetNumberOfNodeReferences(old)):
                node.SetNthNodeReferenceID(field.key, index, node.GetNthNodeReferenceID(old, index))
            node.RemoveNodeReferenceIDs(old)
        elif text := node.GetParameter(old):
            rows = _ROWS.get((module, old))
            setattr(settings, field.name, rows[int(text)] if rows else json.loads(text))
            node.UnsetParameter(old)
