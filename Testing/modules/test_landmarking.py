import numpy as np
import pytest
import slicer
from scene_tools import node_ids, put_under
from shapes import ball, lumpy, random_pose
from slicer_host.views import SliceView, ThreeDView
from textured import write_textured

from FaceReconstructionLib import Landmarks
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.landmarks.files import read_landmarks
from FaceReconstructionLib.io.meshes.writing import write_ply

DONE, SKIPPED, WAITING = "defined", "missing", "undefined"


def statuses(points):
    names = (
        points.GetPositionStatusAsString(points.GetNthControlPointPositionStatus(n))
        for n in range(points.GetNumberOfControlPoints())
    )
    return [WAITING if name == "preview" else name for name in names]


def placing(host):
    interaction = host.logic.GetInteractionNode()
    return interaction.GetCurrentInteractionMode() == interaction.Place


@pytest.mark.parametrize("kind", ["slice", "3D"])
def test_clicks_in_a_real_view_snap_to_the_surface_with_skip_undo_and_redo(host, add, kind):
    ui, surface, pose = host.select("Landmarking"), add(ball(60, 8000), "Ball"), random_pose(0, 20)
    put_under(pose, surface)
    centre = pose.translation
    view = SliceView(host, "Axial", centre) if kind == "slice" else ThreeDView(host, centre, (0, 1, 0))
    radius = 70 if kind == "slice" else 60
    ui.surfaceSelector.setCurrentNode(surface)
    ui.protocolComboBox.currentIndex = 2
    assert not ui.startButton.enabled and "Type the names" in ui.startButton.toolTip
    ui.ownListEdit.plainText = "a: the <first>\n\nb\nc\n"
    host.click(ui.startButton)
    points = slicer.util.getNode("Ball landmarks")
    assert (ui.pointLabel.text, ui.statusLabel.text, placing(host)) == (
        "Point 1 of 3: a",
        "the <first>",
        True,
    )

    view.click_at(centre + radius * np.array([0.6, 0.8, 0]))
    host.click(ui.skipButton)
    view.click_at(centre + radius * np.array([-0.6, 0.8, 0]))
    assert (statuses(points), placing(host)) == ([DONE, SKIPPED, DONE], False)
    placed = slicer.util.arrayFromMarkupsControlPoints(points)[[0, 2]] - centre
    assert length(placed) == pytest.approx(60, abs=0.05)
    assert placed == pytest.approx(np.array([[36, 48, 0], [-36, 48, 0]]), abs=2)

    for _ in range(2):
        host.click(ui.undoButton)
    assert (statuses(points), ui.pointLabel.text, placing(host)) == (
        [DONE, WAITING, WAITING],
        "Point 2 of 3: b",
        True,
    )
    host.click(ui.redoButton)
    assert statuses(points) == [DONE, SKIPPED, WAITING]
    view.click_at(centre + radius * np.array([0, 1.0, 0]))
    assert statuses(points) == [DONE, SKIPPED, DONE] and not ui.redoButton.enabled
    view.close()


@pytest.mark.parametrize(("protocol", "count"), [(0, 9), (1, 16)])
def test_each_built_in_point_is_described_and_shown_and_a_reopened_scene_goes_on(
    host, add, protocol, count, tmp_path
):
    ui = host.select("Landmarking")
    ui.surfaceSelector.setCurrentNode(add(ball(60), "Ball"))
    ui.protocolComboBox.currentIndex = protocol
    host.click(ui.startButton)
    pictures = []
    for number in range(1, count + 1):
        if number == 4:
            host.reopen_scene(tmp_path / "scene.mrb")
            host.click(ui.startButton)
        assert (
            ui.pointLabel.text.startswith(f"Point {number} of {count}")
            and ui.statusLabel.text
            and ui.referenceLabel.visible
        )
        assert ui.referenceLabel.pixmap.toImage() not in pictures
        pictures.append(ui.referenceLabel.pixmap.toImage())
        host.click(ui.skipButton)
    assert ui.pointLabel.text == "All points are done."


def test_a_folder_is_saved_as_it_goes_and_resumed(host, tmp_path):
    for name in ("a", "b é", "c"):
        write_ply(tmp_path / f"{name}.ply", ball(50))
    ui, logic = host.select("Landmarking"), host.panel("Landmarking").logic

    def open_folder():
        ui.protocolComboBox.currentIndex = 2
        ui.ownListEdit.plainText = "p\nq"
        ui.folderEdit.currentPath = str(tmp_path)
        host.click(ui.openFolderButton)

    open_folder()
    count = len(node_ids())
    logic.place([0, 0, 80])
    host.click(ui.skipButton)
    host.click(ui.nextButton)
    host.click(ui.startButton)
    logic.place([80, 0, 0])
    assert len(node_ids()) == count
    assert read_landmarks(tmp_path / "b é.mrk.json")["p"] == pytest.approx([50, 0, 0], abs=1.5)

    host.scene.Clear()
    open_folder()
    assert (ui.subjectLabel.text, ui.pointLabel.text) == ("Subject 2 of 3: b é", "Point 2 of 2: q")
    host.click(ui.previousButton)
    assert statuses(logic.placement.points) == [DONE, SKIPPED] and not ui.previousButton.enabled
    assert logic.placement.points.GetNthControlPointPosition(0) == pytest.approx([0, 0, 50], abs=1.5)
    assert sorted(path.name for path in tmp_path.glob("*.json")) == ["a.mrk.json", "b é.mrk.json"]


def test_points_that_a_file_already_has_are_kept_and_a_broken_subject_can_be_passed(host, data, tmp_path):
    for suffix in (".ply", ".mrk.json"):
        (tmp_path / f"mouse{suffix}").write_bytes(
            (data / "surfaces" / "mouse-skulls" / f"BUB{suffix}").read_bytes()
        )
    (tmp_path / "broken.ply").write_text("not a mesh")
    before, ui = read_landmarks(tmp_path / "mouse.mrk.json"), host.select("Landmarking")
    ui.protocolComboBox.currentIndex = 2
    ui.ownListEdit.plainText = "extra"
    ui.folderEdit.currentPath = str(tmp_path)
    host.click(ui.openFolderButton)
    assert "broken.ply" in host.errors.pop()
    host.click(ui.nextButton)
    host.panel("Landmarking").logic.place([0, 0, 0])
    after = read_landmarks(tmp_path / "mouse.mrk.json")
    assert after.names == (*before.names, "extra") and after.points[:-1] == pytest.approx(before.points)


def test_auto_fills_what_the_user_has_not_and_keeps_what_they_moved(host):
    from FaceReconstructionSlicer.samples import generateCohort
    from FaceReconstructionSlicer.scene.inputs import landmarksFromNode

    (surface,), (given,) = generateCohort(1)
    pose, true = random_pose(3), landmarksFromNode(given).points
    host.scene.RemoveNode(given)
    put_under(pose, surface)
    ui, logic = host.select("Landmarking"), host.panel("Landmarking").logic
    ui.surfaceSelector.setCurrentNode(surface)
    host.click(ui.startButton)
    points = logic.place(pose(true[0]))
    logic.skip()
    host.click(ui.autoButton)
    found = landmarksFromNode(points)
    assert found.origins == ("placed", "estimated", *["automatic"] * 7) and not placing(host)
    assert length(found.points - pose(true)).mean() < 1.5 and not points.GetNthControlPointSelected(1)
    host.click(ui.undoButton)
    assert statuses(points) == [DONE, SKIPPED, *[WAITING] * 7]
    host.click(ui.redoButton)

    points.SetNthControlPointPositionWorld(5, *pose(true[5] + [2, 0, 0]))
    points.InvokeEvent(points.PointEndInteractionEvent)
    moved = landmarksFromNode(points)["skin_pronasale"]
    host.click(ui.autoButton)
    again = landmarksFromNode(points)
    assert np.array_equal(again["skin_pronasale"], moved) and again.origins[4:6] == ("automatic", "placed")
    assert points.GetNthControlPointDescription(5) == "The tip of the nose."

    host.click(ui.checkButton)
    assert ui.warningLabel.text == "No mistake was found."
    for index, other in ((6, 7), (7, 6)):
        points.SetNthControlPointPositionWorld(index, *again.points[other])
    host.click(ui.checkButton)
    assert "left and right swapped" in ui.warningLabel.text and "skin_cheilion_left" in ui.warningLabel.text


def test_a_folder_is_landmarked_from_a_template_and_on_the_texture(host, add, tmp_path):
    marked, mesh = [3, 400, 900, 1300, 1900], lumpy((3, -2))
    pixels = write_textured(tmp_path / "scan.obj", mesh)
    (tmp_path / "scan.csv").write_text("name,r,a,s\ne,{},{},{}".format(*mesh.vertices[1900]))
    ui, logic = host.select("Landmarking"), host.panel("Landmarking").logic
    ui.protocolComboBox.currentIndex, ui.folderEdit.currentPath = 3, str(tmp_path)
    ui.templateSelector.setCurrentNode(add(lumpy(), "Template"))
    ui.templatePointsSelector.setCurrentNode(
        add(Landmarks(tuple("abcde"), lumpy().vertices[marked]), "Its points")
    )
    host.click(ui.openFolderButton)
    host.click(ui.textureButton)
    texture = logic.placement.texture
    view = SliceView(host, "Axial", texture.toWorld((200, 100)), texture.node)
    view.click_at(texture.toWorld((3, 3)))
    assert "Point a is on a part of the image" in host.errors.pop() and ui.pointLabel.text.endswith(": a")
    logic.skip()
    view.node.SetFieldOfView(30, 30, 1)
    view.node.JumpSliceByCentering(*texture.toWorld(pixels[400] + 10))
    view.click_at(texture.toWorld(pixels[400]))
    column, row = pixels[400].round().astype(int)
    assert slicer.util.arrayFromVolume(texture.node)[0, row, column].tolist() == [255, 40, 40]
    view.close()
    host.click(ui.autoButton)
    saved = read_landmarks(tmp_path / "scan.mrk.json")
    assert dict(zip(saved.names, saved.origins, strict=True)) == dict(
        e="placed", a="estimated", b="placed", c="automatic", d="automatic"
    )
    assert length(np.array([saved[name] for name in "abcde"]) - mesh.vertices[marked]).max() < 0.5
    logic.stop()
    assert not slicer.util.getNodesByClass("vtkMRMLVectorVolumeNode")


def test_a_pixel_of_the_texture_is_placed_from_the_console(host, tmp_path):
    mesh, logic = lumpy((3, -2)), host.panel("Landmarking").logic
    pixels = write_textured(tmp_path / "scan.obj", mesh)
    logic.openFolder(tmp_path, "a\nb")
    points = logic.placeOnTexture(*pixels[400])
    assert length(slicer.util.arrayFromMarkupsControlPoints(points)[0] - mesh.vertices[400]) < 0.1
    logic.stop()


def test_a_path_counts_as_it_is_shown_though_its_box_does_not_signal_it(host, add):
    ui = host.select("Landmarking")
    ui.surfaceSelector.setCurrentNode(add(ball(60), "Ball"))
    for path in ("first.frmodel", "second", "second.MODEL"):
        ui.modelPathEdit.currentPath = path
    host.click(ui.startButton)
    assert "second.MODEL does not exist" in host.errors.pop()
    for path in ("first.frmodel", ""):
        ui.modelPathEdit.currentPath = path
    assert host.select("Landmarking").modelPathEdit.currentPath == ""


def test_deleting_the_point_list_ends_the_placing(host, add):
    ui = host.select("Landmarking")
    ui.surfaceSelector.setCurrentNode(add(ball(60), "Ball"))
    host.click(ui.startButton)
    host.scene.RemoveNode(slicer.util.getNode("Ball landmarks"))
    assert not ui.skipButton.enabled and not ui.pointLabel.text and not placing(host)
