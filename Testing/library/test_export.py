import csv
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import highdicom
import mne
import nibabel
import numpy as np
import pydicom
import pytest
from dicom_files import PRIVATE, write_series
from export_checks import inner_skull_error, least_gap, montage_error, surface_in
from scipy.spatial.transform import Rotation
from test_dicom import enhanced

import FaceReconstructionLib as fr
from FaceReconstructionLib.cli.main import main
from FaceReconstructionLib.exporting.bem import bem_surfaces
from FaceReconstructionLib.exporting.electrodes import electrodes_of
from FaceReconstructionLib.exporting.kinds import KINDS
from FaceReconstructionLib.geometry.procrustes import similarity
from FaceReconstructionLib.io.volumes.segmentations import read_segmentation, write_segmentation
from FaceReconstructionLib.lists import EXPORT_NAMES
from FaceReconstructionLib.segmentation.labels import Label
from FaceReconstructionLib.workflows.export import read_head

DOCS = Path(__file__).parents[2] / "docs"
SEGMENTATION = "segmentation.seg.nrrd"


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def voxels_of(path):
    return np.asarray(nibabel.load(path).dataobj)


def tool(name):
    found = shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)
    return found or pytest.skip(f"{name} is not installed")


def assert_nested(folder):
    """By MNE's own checks, which also hold for each surface that it is closed."""
    model = mne.make_bem_model("mne", ico=3, subjects_dir=folder, verbose="error")
    assert [len(surface["rr"]) for surface in model] == [642] * 3
    assert least_gap(folder) > 1


@pytest.fixture(scope="module")
def home(tmp_path_factory, t1):
    """A scan with an oblique qform and an atlas's sform, and its fit with exports."""
    home, coarse = tmp_path_factory.mktemp("export"), t1.binned(2.0)
    turn = np.eye(4)
    turn[:3] = np.column_stack([Rotation.from_euler("xz", [20, 10], degrees=True).as_matrix(), [30, -50, 70]])
    image = nibabel.Nifti1Image(coarse.voxels, None)
    image.set_qform(turn @ coarse.affine, "scanner")
    image.set_sform(np.diag([1.1, 1.2, 0.9, 1]) @ coarse.affine, "mni")
    image.to_filename(home / "t1.nii.gz")
    options = ["--out", str(home / "fitted"), "--modality", "mr", "--export", "nifti, MNE,electrodes"]
    assert main(["fit", str(home / "t1.nii.gz"), *options]) == 0
    return home


@pytest.fixture
def folder(home, tmp_path):
    return Path(shutil.copytree(home / "fitted", tmp_path / "fitted"))


def edit(folder, change):
    saved = read_segmentation(folder / SEGMENTATION)
    write_segmentation(folder / SEGMENTATION, *change(saved.layers[0], list(saved.segments)))


def test_the_help_lists_every_kind():
    assert tuple(KINDS) == EXPORT_NAMES


def test_labels_go_back_on_the_inputs_grid_after_cropping_and_editing_without_the_scan(home, folder):
    before = voxels_of(folder / "segmentation.nii.gz")

    def change(labels, segments):
        labels.voxels[40:44, 50:53, 40:42] = 20
        renamed = [replace(one, name="Calvaria") if one.value == Label.CRANIUM else one for one in segments]
        own = fr.Segment("Segment_20", "=Tumour\tcore", (255, 0, 0), 20)
        return labels.cropped((slice(5, None), slice(0, None), slice(0, None))), [*renamed, own]

    edit(folder, change)
    assert main(["export", str(folder), "--to", "nifti"]) == 0
    scan, labels = nibabel.load(home / "t1.nii.gz"), nibabel.load(folder / "segmentation.nii.gz")
    assert labels.shape == scan.shape
    for form in ("get_qform", "get_sform"):
        (expected, code), found = getattr(scan, form)(coded=True), getattr(labels, form)(coded=True)
        assert found[0] == pytest.approx(expected, abs=1e-4) and found[1] == code
    names = {row["name"]: int(row["index"]) for row in rows_of(folder / "segmentation.tsv")}
    assert names["Calvaria"] == Label.CRANIUM
    before[..., :5], before[40:42, 50:53, 40:44] = 0, names["'=Tumour core"]
    assert np.array_equal(labels.dataobj, before)
    assert scan.get_fdata()[before == Label.CRANIUM].mean() < scan.get_fdata()[before == 4].mean()


def test_the_recipe_for_mne_runs_to_a_forward_solution(home, monkeypatch):
    recipe = re.search(r"```python\n(.*?)```", (DOCS / "export.md").read_text("utf-8"), re.DOTALL)[1]
    monkeypatch.chdir(home)
    made = {}
    with mne.use_log_level("error"):
        exec(recipe.replace("ico=4", "ico=2"), made)
    gains = made["forward"]["sol"]["data"]
    assert gains.shape[0] == 82 and np.isfinite(gains).all()
    on_head = np.array([channel["loc"][:3] for channel in made["info"]["chs"]])
    placed = 1000 * mne.transforms.apply_trans(made["trans"], on_head)
    skin = fr.Surface(*mne.read_surface(home / "fitted/mne/bem/outer_skin.surf"))
    assert np.median(np.linalg.norm(skin.closest(placed).points - placed, axis=1)) < 1
    # Each electrode is most sensitive to the sources under it.
    sources = made["forward"]["source_rr"]
    strongest = np.linalg.norm((gains - gains.mean(axis=0)).reshape(82, -1, 3), axis=2).argmax(axis=1)
    assert np.median(np.linalg.norm(sources[strongest] - on_head, axis=1)) < 0.04


def test_the_surfaces_are_nested_and_lie_on_the_fit_and_its_scan(home, model):
    folder = home / "fitted"
    assert_nested(folder)
    assert inner_skull_error(folder) < 1
    head = read_head(folder, model, None, None, None)
    scan, conformed = (fr.read_volume(path) for path in (home / "t1.nii.gz", folder / "mne/mri/T1.mgz"))
    assert conformed.voxels.shape == (256,) * 3
    assert nibabel.aff2axcodes(nibabel.load(folder / "mne/mri/T1.mgz").affine) == ("L", "I", "A")
    values = np.array(
        [volume.sample(head.meshes.vertices[head.meshes.seen], 0) for volume in (scan, conformed)]
    )
    assert np.corrcoef(values)[0, 1] > 0.97


def test_a_t1_mgz_keeps_its_voxels_and_its_frame(home, folder, tmp_path):
    given = Path(shutil.copy(folder / "mne/mri/T1.mgz", tmp_path))
    fr.export(folder, "mne", scan=given)
    assert np.array_equal(voxels_of(given), voxels_of(folder / "mne/mri/T1.mgz"))
    assert nibabel.load(given).affine == pytest.approx(nibabel.load(folder / "mne/mri/T1.mgz").affine)
    assert_nested(folder)


def test_a_hole_cut_in_the_labels_is_closed_in_the_bem_and_has_no_bone_under_its_electrode(folder, model):
    under = fr.read_landmarks(folder / "electrodes.mrk.json")["C3"]

    def change(labels, segments):
        is_near = np.linalg.norm(labels.positions() - under, axis=-1) < 28
        labels.voxels[is_near & (labels.voxels == Label.CRANIUM)] = Label.SOFT_TISSUE
        return labels, segments

    edit(folder, change)
    head = read_head(folder, model, None, None, None)
    inner, outer, _ = bem_surfaces(head).values()
    assert np.linalg.norm(outer.closest(inner.vertices).points - inner.vertices, axis=1).min() > 1
    found = electrodes_of(head)
    bone = dict(zip(found.points.names, found.bone, strict=True))
    assert bone["C3"] == 0 and bone["C4"] > 3


def test_electrodes_match_the_standard_montage_and_the_true_thicknesses(home, head, anatomy):
    rows = rows_of(home / "fitted/electrodes.tsv")
    ours = np.array([[float(row[axis]) for axis in "xyz"] for row in rows])
    assert fr.read_landmarks(home / "fitted/electrodes.mrk.json").points == pytest.approx(ours, abs=0.01)
    assert montage_error(home / "fitted") < 6

    fitted = np.vstack([fr.read_surface(home / f"fitted/{part}.ply").vertices for part in ("skin", "skull")])
    truth = similarity(head, fitted)(head)
    top = [index for index, row in enumerate(rows) if re.fullmatch("(FC|C|CP|P)[z1234]", row["name"])]
    for columns, surface in (
        (["scalp_thickness"], anatomy.skull_surface(truth)),
        (["scalp_thickness", "bone_thickness"], fr.Surface(truth, anatomy.cavity_triangles).compacted()),
    ):
        depths = np.linalg.norm(surface.closest(ours[top]).points - ours[top], axis=1)
        stated = [sum(float(rows[index][name]) for name in columns) for index in top]
        assert np.abs(stated - depths).mean() < 1.2


def test_electrodes_follow_an_inion_that_the_user_places(folder):
    before, marks = (
        fr.read_landmarks(folder / "electrodes.mrk.json"),
        fr.read_landmarks(folder / "landmarks.mrk.json"),
    )
    fr.write_landmarks(
        folder / "landmarks.mrk.json",
        fr.Landmarks((*marks.names, "Inion"), np.vstack([marks.points, before["Oz"]])),
    )
    fr.export(folder, ["electrodes"])
    assert np.linalg.norm(fr.read_landmarks(folder / "electrodes.mrk.json")["Iz"] - before["Oz"]) < 2


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--to", "nifti,mne"], "mne needs the scan"),
        (["--to", "nifti,simnibs"], "no export called 'simnibs'"),
        (["--to", "bids"], "Only batch"),
        (["--to", ","], "at least one"),
        (["--to", "dicom", "--scan", "t1.nii.gz"], "t1.nii.gz: .* is not DICOM"),
        (["--to", "mne", "--scan", "moved.nrrd"], "moved.nrrd: This is not the scan"),
    ],
)
def test_what_cannot_be_exported_is_said_and_nothing_is_written(
    home, folder, monkeypatch, capfd, options, said
):
    monkeypatch.chdir(home)
    if "moved.nrrd" in options:
        shift = np.eye(4)
        shift[:3, 3] = 8
        fr.write_volume("moved.nrrd", fr.read_volume("t1.nii.gz").moved_by(shift))
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*.*")}
    assert main(["export", str(folder), *options]) == 2
    assert re.search(said, capfd.readouterr().err)
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*.*")} == before


@pytest.mark.parametrize(
    ("kind", "label", "said"),
    [
        ("electrodes", Label.SOFT_TISSUE, "no soft tissue"),
        ("mne", Label.CRANIUM, "no cranium"),
        ("nifti,pseudo-ct", Label.INTRACRANIAL, "no intracranial space"),
    ],
)
def test_a_deleted_layer_is_named_and_not_left_out(home, folder, kind, label, said):
    edit(folder, lambda labels, segments: (labels, [one for one in segments if one.value != label]))
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*.*")}
    with pytest.raises(fr.InputError, match=said):
        fr.export(folder, kind, scan=home / "t1.nii.gz")
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*.*")} == before


def test_export_of_an_unedited_result_gives_what_fit_did(home, folder):
    fr.export(folder, "nifti,mne", scan=home / "t1.nii.gz")
    for name in ("segmentation.nii.gz", "mne/mri/T1.mgz"):
        assert np.array_equal(voxels_of(folder / name), voxels_of(home / "fitted" / name))
    now, then = (surface_in(one, "outer_skull").vertices for one in (folder, home / "fitted"))
    assert np.abs(now - then).max() < 0.3


def test_fit_says_what_is_lacking_before_it_fits(home, tmp_path, monkeypatch):
    monkeypatch.setattr("FaceReconstructionLib.workflows.fit.fit_scan", None)
    with pytest.raises(fr.InputError, match="not DICOM"):
        fr.fit(home / "t1.nii.gz", tmp_path / "out", export="dicom")
    with pytest.raises(fr.InputError, match="needs `out`"):
        fr.fit(home / "t1.nii.gz", export="nifti")
    monkeypatch.setitem(sys.modules, "mne", None)
    with pytest.raises(fr.PackageError, match="pip install mne"):
        fr.fit(home / "t1.nii.gz", tmp_path / "out", export="mne")
    with pytest.raises(fr.InputError, match="does not hold"):
        fr.export(tmp_path / "out", "nifti")
    assert not list(tmp_path.iterdir())


def test_an_export_that_the_user_changed_is_set_aside(folder):
    (folder / "electrodes.tsv").write_text("mine")
    written = fr.export(folder, "electrodes").files
    assert (folder / "set-aside-1/electrodes.tsv").read_text() == "mine"
    assert folder / "electrodes.tsv" in written and len(rows_of(folder / "electrodes.tsv")) == 82


def as_dicom(home, folder, is_enhanced=False):
    """The fitted scan as a scanner's series, with some of its slices further apart."""
    scan = fr.read_volume(home / "t1.nii.gz")
    write_series(folder, scan.holding(scan.voxels * (1000 / scan.voxels.max())), 4)
    images = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda one: one.ImagePositionPatient[0])
    if is_enhanced:
        shutil.rmtree(folder)
        folder.mkdir()
        names = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
        enhanced(folder, [({name: one.get(name) for name in names}, one.pixel_array) for one in images[::-1]])
    for path in folder.iterdir():
        image = pydicom.dcmread(path)
        image.update(
            PRIVATE | {"StudyInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4", "Modality": "MR"}
        )
        image.SliceThickness = 2
        image.save_as(path)
    return folder


@pytest.fixture(scope="module")
def with_dicom(home, tmp_path_factory):
    folder = Path(shutil.copytree(home / "fitted", tmp_path_factory.mktemp("dicom") / "fitted"))
    fr.export(folder, "dicom", scan=as_dicom(home, folder.parent / "series"))
    return folder


def test_only_the_dicom_segmentation_names_the_patient_and_it_refers_to_the_series(with_dicom):
    named = [
        path.name for path in with_dicom.rglob("*.*") if PRIVATE["PatientID"].encode() in path.read_bytes()
    ]
    assert named == ["segmentation.dcm"]
    segmentation = highdicom.seg.segread(with_dicom / "segmentation.dcm")
    slices = {pydicom.dcmread(path).SOPInstanceUID for path in (with_dicom.parent / "series").iterdir()}
    assert {uids[2] for uids in segmentation.get_source_image_uids()} == slices
    codes = {one.segment_label: one.segmented_property_type.value for one in segmentation.SegmentSequence}
    assert codes["Cranium"] == "89546000"


def test_dciodvfy_finds_no_error(with_dicom):
    said = subprocess.run([tool("dciodvfy"), with_dicom / "segmentation.dcm"], capture_output=True, text=True)
    assert "Segmentation" in said.stderr and "Error" not in said.stderr, said.stderr


@pytest.mark.parametrize("is_enhanced", [False, True])
def test_dcmqi_reads_the_labels_back_in_their_place(home, with_dicom, folder, tmp_path, is_enhanced):
    reader, result = tool("segimage2itkimage"), folder if is_enhanced else with_dicom
    if is_enhanced:
        fr.export(folder, "dicom", scan=as_dicom(home, tmp_path / "series", is_enhanced))
    command = [reader, "--inputDICOM", result / "segmentation.dcm", "--outputDirectory", tmp_path]
    subprocess.run(command, check=True, capture_output=True)
    labels = fr.FitOutputs.read(result).segmentation
    for label in (Label.CRANIUM, Label.MANDIBLE):
        found = fr.read_volume(tmp_path / f"{label}.nrrd").resampled_like(labels)
        assert np.array_equal(found.voxels > 0, labels.voxels == label)


def test_a_batch_writes_a_bids_derivative_and_exports_again_only_what_was_edited(home, tmp_path):
    scan = tmp_path / "study/sub-01/ses-a/anat/sub-01_ses-a_run-1_T1w.nii.gz"
    scan.parent.mkdir(parents=True)
    scan.symlink_to(home / "t1.nii.gz")
    out, case = tmp_path / "out", tmp_path / "out/cases/sub-01_ses-a_run-1_T1w"
    shutil.copytree(home / "fitted", case)
    edit(case, lambda labels, segments: (labels.holding(labels.voxels * (labels.voxels != 3)), segments))
    (done,) = fr.batch(tmp_path / "study", out, export="bids,dicom", workers=1).cases
    assert done.reused and "is not DICOM" in done.warnings[-1]
    root = out / "derivatives/facereconstruction"
    labels = root / "sub-01/ses-a/anat/sub-01_ses-a_run-1_desc-head_dseg.nii.gz"
    assert {2, 3} & set(np.unique(voxels_of(labels))) == {2}
    assert json.loads((root / "dataset_description.json").read_text())["DatasetType"] == "derivative"
    written = (case / "segmentation.nii.gz").stat().st_mtime_ns
    fr.batch(tmp_path / "study", out, export="bids", workers=1)
    assert (case / "segmentation.nii.gz").stat().st_mtime_ns == written and labels.exists()
    with pytest.raises(fr.InputError, match="not a BIDS tree"):
        fr.batch(home, tmp_path / "other", export="bids")


def test_a_defaced_scan_solves_and_gets_no_face(data, tmp_path):
    result = fr.fit(data / "mr/defaced.nii.gz", tmp_path, export=[name for name in KINDS if name != "dicom"])
    assert_nested(tmp_path)
    skin, nose = surface_in(tmp_path, "outer_skin"), result.model.prior.anatomy.landmarks(result.fit.vertices)
    assert np.linalg.norm(skin.vertices - nose["skin_pronasale"], axis=1).min() > 20
    assert 2 in nibabel.freesurfer.read_morph_data(tmp_path / "mne/bem/outer_skin.inferred")
    assert {row["origin"] for row in rows_of(tmp_path / "electrodes.tsv")} == {"estimated"}
    is_removed = voxels_of(tmp_path / "inferred.nii.gz") == 2
    assert is_removed.any() and not voxels_of(tmp_path / "segmentation.nii.gz")[is_removed].any()
    with pytest.raises(fr.FaceReconstructionError, match=r"removed|defaced"):
        fr.reconstruct(tmp_path / "segmentation.nii.gz", labels=[2, 3])


def test_a_cropped_and_masked_scan_is_completed_and_says_where(t1, model, fitted, tmp_path):
    coarse, brow = t1.binned(2.0), fitted.landmarks["skull_nasion"]
    index = coarse.to_index(brow)
    axis = np.abs(coarse.affine[2, :3]).argmax()
    box = [slice(0, None)] * 3
    box[axis] = (
        slice(int(index[axis]) - 10, None) if coarse.affine[2, axis] > 0 else slice(0, int(index[axis]) + 10)
    )
    scan, spot = coarse.cropped(tuple(box)), fitted.landmarks["skull_euryon_left"]
    mask = scan.holding(np.linalg.norm(scan.positions() - spot, axis=-1) < 15)
    fr.fit(scan, tmp_path, model=model, modality="mr", mask=mask, export="nifti,mne")
    assert_nested(tmp_path)
    inner = surface_in(tmp_path, "inner_skull")
    is_guess = nibabel.freesurfer.read_morph_data(tmp_path / "mne/bem/inner_skull.inferred") == 1
    assert is_guess[~scan.covers(inner.vertices)].mean() > 0.8 and is_guess.mean() < 0.4
    whole = fr.Surface(fitted.vertices, model.prior.anatomy.cavity_triangles)
    assert inner.enclosed_volume == pytest.approx(whole.enclosed_volume, rel=0.05)
    status = fr.read_volume(tmp_path / "inferred.nii.gz")
    assert status.sample(spot[None]) == 1
    assert (status.voxels > 0).sum() < 4 * mask.voxels.sum()
