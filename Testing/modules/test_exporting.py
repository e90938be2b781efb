import nibabel
import numpy as np
import pydicom
import pytest
import slicer
from dicom_files import write_series
from scene_tools import file_in_study, node_ids, parent_item, put_under, vertices
from shapes import random_pose

from FaceReconstructionLib import InputError, read_landmarks


@pytest.fixture
def fitted_nodes(host, add, t1):
    ui = host.select("MRIFitting")
    assert not ui.exportToButton.enabled and "Fit a scan" in ui.exportToButton.toolTip
    scan = add(t1.binned(2.0), "T1")
    file_in_study(scan)
    panel = host.panels["MRIFitting"]
    nodes = panel.logic.fit(scan, modality="mr")
    panel.choose(volume=scan, **nodes._asdict())
    return ui, scan, nodes


def test_the_panel_makes_nodes_and_files_from_the_edited_segmentation(host, fitted_nodes, tmp_path):
    ui, scan, nodes = fitted_nodes
    segments = nodes.segmentation.GetSegmentation()
    own, painted = (
        segments.AddEmptySegment("", "Lesion"),
        np.zeros_like(slicer.util.arrayFromVolume(scan), np.uint8),
    )
    painted[50:54, 50:54, 40:44] = 1
    slicer.util.updateSegmentBinaryLabelmapFromArray(painted, nodes.segmentation, own, scan)
    for box in (
        ui.exportNiftiCheckBox,
        ui.exportPseudoCtCheckBox,
        ui.exportMneCheckBox,
        ui.exportElectrodesCheckBox,
    ):
        box.checked = True
    assert not ui.exportToButton.enabled and "folder" in ui.exportToButton.toolTip
    ui.exportFolderEdit.currentPath = str(tmp_path)
    host.click(ui.exportToButton)

    tissues, pseudo_ct = slicer.util.getNode("T1 tissues"), slicer.util.getNode("T1 pseudo-CT*")
    for node, name in ((tissues, "tissues"), (pseudo_ct, "pseudo-ct")):
        assert np.array_equal(
            slicer.util.arrayFromVolume(node).T, nibabel.load(tmp_path / f"{name}.nii.gz").dataobj
        )
        assert parent_item(node) == parent_item(scan)
    assert tissues.GetDisplayNode().GetColorNode().GetColorName(8) == "Spongy bone"
    electrodes = slicer.util.getNode("T1 electrodes")
    assert slicer.util.arrayFromMarkupsControlPoints(electrodes) == pytest.approx(
        read_landmarks(tmp_path / "electrodes.mrk.json").points, abs=0.01
    )
    assert electrodes.GetNthControlPointDescription(4).startswith("Scalp ")
    saved = nibabel.freesurfer.read_geometry(tmp_path / "mne/bem/inner_skull.surf", read_metadata=True)
    assert vertices(slicer.util.getNode("T1 inner_skull")) == pytest.approx(
        saved[0] + saved[2]["cras"], abs=0.01
    )
    value, name, _ = (tmp_path / "segmentation.tsv").read_text().splitlines()[-1].split("\t")
    labels = np.asarray(nibabel.load(tmp_path / "segmentation.nii.gz").dataobj).T
    assert name == "Lesion" and np.array_equal(labels == int(value), painted)


def test_dicom_needs_the_series_unmoved_and_a_refusal_changes_nothing(host, fitted_nodes, t1, tmp_path):
    _, scan, nodes = fitted_nodes
    logic, before = host.panels["MRIFitting"].logic, node_ids()
    with pytest.raises(InputError, match="not DICOM"):
        logic.exportTo(nodes.segmentation, "tissues,dicom", tmp_path / "out")
    with pytest.raises(InputError, match="needs a folder"):
        logic.exportTo(nodes.segmentation, ["nifti"])
    assert node_ids() == before and not (tmp_path / "out").exists()

    write_series(tmp_path / "series", t1.binned(2.0), 4)
    for path in (tmp_path / "series").iterdir():
        image = pydicom.dcmread(path)
        image.update({"StudyInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4", "SliceThickness": 2})
        image.save_as(path)
    scan.AddDefaultStorageNode(str(path))
    logic.exportTo(nodes.segmentation, ["dicom"], tmp_path / "out")
    assert pydicom.dcmread(tmp_path / "out/segmentation.dcm").StudyInstanceUID == "1.2.3"
    put_under(random_pose(np.random.default_rng(0)), scan, *nodes)
    with pytest.raises(InputError, match="not the scan that was fitted"):
        logic.exportTo(nodes.segmentation, ["dicom"], tmp_path / "out")
