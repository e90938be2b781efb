"""Draws the docs' pictures from generated heads: each module's panel beside Slicer's own views.

FACERECON_DATA=../shared/data python Testing/screenshots.py [FOLDER]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import slicer
from PIL import Image
from slicer_host.application import Host
from slicer_host.proxy import unwrap
from slicer_host.views import SliceView, ThreeDView

ROOT = Path(__file__).parents[1]
OUT = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "Resources" / "Screenshots"
CENTRE = (0, 25, 25)
PANEL_WIDTH = 430


def save(host, name, *views, picture=None):
    frame, scratch = unwrap(host.panels[name].parent), Path(tempfile.mkdtemp()) / "panel.png"
    side = views[0].size
    height = side * (1 if len(views) == 1 else 2)
    frame.setFixedSize(PANEL_WIDTH, height)
    for _ in range(2):  # the stand-ins update themselves as they are painted
        host.qt.processEvents()
        frame.grab().save(str(scratch))
    sheet = Image.new("RGB", (PANEL_WIDTH + height, height))
    sheet.paste(Image.open(scratch))
    for index, view in enumerate(views):
        sheet.paste(view.picture(), (PANEL_WIDTH + index % 2 * side, index // 2 * side))
    sheet.save(OUT / f"{picture or name}.png", optimize=True)
    for view in views:
        view.close()


def main():
    host = Host(ROOT / "FaceReconstruction", Path(tempfile.mkdtemp()))
    from FaceReconstructionSlicer import samples

    scan = samples.generateHead()
    ui = host.select("MRIFitting")
    host.click(ui.fitButton)
    ui.correctionsSection.collapsed = ui.exportSection.collapsed = False
    slices = []
    for plane, origin in {"Axial": (0, -45, 0), "Coronal": (0, 20, 0), "Sagittal": (45, 20, 0)}.items():
        slices.append(SliceView(host, plane, (-4, 70, 12), scan, size=420))
        slices[-1].node.SetXYZOrigin(*origin)
    save(host, "MRIFitting", *slices, ThreeDView(host, CENTRE, size=420))

    host.click(ui.sendButton)
    ui = host.panels["Reconstruction"].ui
    ui.sexComboBox.currentIndex, ui.ageSlider.value = 1, 30
    host.click(ui.reconstructButton)
    save(host, "Reconstruction", ThreeDView(host, CENTRE, size=840))

    host.scene.Clear()
    surfaces, points = samples.generateCohort()
    ui = host.select("ModelBuilding")
    host.click(ui.tickAllButton)
    host.click(ui.buildButton)
    ui.mode1Slider.value = 2
    host.click(ui.wireframeCheckBox)
    save(host, "ModelBuilding", ThreeDView(host, CENTRE, size=840))

    table = Path(tempfile.mkdtemp()) / "faces.csv"
    widths = np.array([np.ptp(slicer.util.arrayFromModelPoints(node)[:, 0]) for node in surfaces])
    kinds = np.where(widths > np.median(widths), "wide", "narrow")
    table.write_text(
        "id,face\n" + "".join(f"{n.GetName()},{k}\n" for n, k in zip(surfaces, kinds, strict=True))
    )
    ui.attributesEdit.currentPath = str(table)
    host.click(ui.wireframeCheckBox)
    ui.modesSection.collapsed = True
    ui.subjectsSection.collapsed = True
    ui.statisticsSection.collapsed = False
    ui.formulaEdit.text = "face"
    host.click(ui.updateButton)
    ui.attributesEdit.currentPath = table.name
    ui.placeSlider.value = 1
    host.click(ui.heatMapCheckBox)
    save(host, "ModelBuilding", ThreeDView(host, CENTRE, size=1100), picture="Groups")
    host.click(ui.resetButton)

    ui.shapeSelector.currentNode().SetDisplayVisibility(False)
    known = slicer.util.arrayFromMarkupsControlPoints(points[0])
    host.scene.RemoveNode(points[0])
    ui = host.select("Landmarking")
    ui.surfaceSelector.setCurrentNode(surfaces[0])
    host.click(ui.startButton)
    for position in known[:6]:
        host.panels["Landmarking"].logic.place(position)
    save(host, "Landmarking", ThreeDView(host, CENTRE, (0, 1, 0)))
    assert not host.errors and not host.crashes, (host.errors, host.crashes)


if __name__ == "__main__":
    main()
