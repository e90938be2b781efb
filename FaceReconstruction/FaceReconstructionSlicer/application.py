"""Dealing with the application: its start-up, its message boxes and its self tests."""

from collections.abc import Callable

import qt
import slicer
from slicer.i18n import tr as _


def whenStarted(action: Callable[[], None]) -> None:
    """Once Slicer's own modules are loaded. For a module dropped on a running Slicer, that is now."""
    window = slicer.util.mainWindow()
    if window is not None and window.visible:
        action()
    else:
        slicer.app.connect("startupCompleted()", action)


def showError(text: str) -> None:
    slicer.util.errorDisplay(text, textFormat=qt.Qt.PlainText)  # a node's name may look like HTML


def showNotice(text: str) -> None:
    slicer.util.infoDisplay(text, textFormat=qt.Qt.PlainText)


def confirm(question: str) -> bool:
    return bool(slicer.util.confirmOkCancelDisplay(question, textFormat=qt.Qt.PlainText))


def clearSceneForTest() -> bool:
    """False if the user wants to keep their data. Dropping the folder on Slicer shows everyone the tests."""
    hasData = any(
        not (node.GetHideFromEditors() or node.GetSingletonTag())
        for node in slicer.util.getNodesByClass("vtkMRMLStorableNode")
    )
    if hasData and not confirm(_("The self test closes the scene, and what is not saved is lost. Go on?")):
        return False
    slicer.mrmlScene.Clear()
    return True


def centreViews() -> None:
    layout = slicer.app.layoutManager()
    if layout is not None:  # None when Slicer runs without its main window
        layout.resetThreeDViews()
