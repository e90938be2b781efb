"""Scans as clinics make them: real ones, and documented alterations of a real one."""

import json

import numpy as np
import pytest
from aims import today_and_aim
from alterations import SOUND, Altered, deviation
from shapes import mean_distance

from FaceReconstructionLib import FaceReconstructionError, InputError, Surface, Verdict, fit, reconstruct
from FaceReconstructionLib.cli.main import main
from FaceReconstructionLib.evaluation.metrics import skin_error, true_face_points
from FaceReconstructionLib.geometry.procrustes import Pose
from FaceReconstructionLib.geometry.vectors import dot, length
from FaceReconstructionLib.geometry.volume import bounding_box
from FaceReconstructionLib.io.landmarks.files import read_landmarks
from FaceReconstructionLib.io.volumes.files import read_volume
from FaceReconstructionLib.segmentation.labels import Label
from FaceReconstructionLib.training.cohort import HELD_OUT_FOLD, fold_of

WEIGHTINGS = {"t2": "T2", "proton_density": "PD", "flair": "FLAIR"}


def _training_scan(data, name):
    """What these tests show leads to changes in the rules, so no held-out scan may take part."""
    assert fold_of(name) != HELD_OUT_FOLD
    return data / "mr-cohort" / f"{name}.nii.gz"


@pytest.fixture(scope="module")
def altered(data, model):
    return Altered(fit(_training_scan(data, "IXI033"), model=model))


@pytest.mark.parametrize("name", SOUND)
def test_an_alteration_leaves_the_skull_where_it_was(altered, data, model, name):
    if name == "mp2rage":  # which is never as coarse as the cohort
        altered = Altered(fit(data / "mr" / "t1-pycortex.nii.gz", model=model))
    volume, pose = getattr(altered, name)()
    found = fit(volume, model=model)
    skin, skull = deviation(found, altered.fitted, pose)
    assert skin < 1.0 and skull < (0.4 if name == "rescan" else 1.0)
    assert found.findings.weighting == WEIGHTINGS.get(name, "T1")
    assert (
        not found.findings.defaced and not found.findings.defect.any() and found.verdict.quality != "failed"
    )


@pytest.mark.parametrize("noise", [0.22, 0.4])
def test_a_very_noisy_scan_is_not_taken_for_an_mp2rage(altered, model, noise):
    volume = altered.fitted.volume
    voxels = volume.voxels.astype(float)
    real, imaginary = np.random.default_rng(0).normal(0, noise, (2, *voxels.shape))
    noisy = np.hypot(voxels / np.median(voxels[voxels > voxels.mean()]) + real, imaginary)
    found = fit(volume.holding(noisy), model=model)
    skin, skull = deviation(found, altered.fitted, Pose.identity())
    assert skin < 1.5 and skull < 1.0 and found.verdict.quality != "failed"


@pytest.mark.parametrize(
    ("name", "weighting", "warning"),
    [
        ("child-oblique.nii.gz", "T1", "may be a child"),
        ("t2-cropped.nii.gz", "T2", "outside the scan"),
        ("thick-sagittal-dicom", "T1", "outside the scan"),
    ],
)
def test_real_hard_scans(data, model, anatomy, name, weighting, warning):
    found = fit(data / "mr" / name, model=model)
    assert skin_error(true_face_points(found.volume, anatomy, found.fit), found.skin) < 1.2
    assert found.findings.weighting == weighting and warning in found.verdict.warnings[0]
    assert not found.findings.defaced and not found.findings.defect.any()


@pytest.fixture(scope="module")
def defaced(altered, model):
    return {name: fit(getattr(altered, name)()[0], model=model) for name in ("sheared_face", "boxed_face")}


@today_and_aim(4, 3)
def test_what_was_removed_lies_on_the_cut(altered, defaced, bound):
    _, forward, up = altered.fitted.pose.inverse()(defaced["sheared_face"].vertices).T
    sheared = (forward - 0.9 * up - 62) / 1.35
    _, forward, up = altered.fitted.pose.inverse()(defaced["boxed_face"].vertices).T
    assert max(sheared.max(), np.minimum(forward - 65, 40 - up).max()) < bound


@pytest.mark.parametrize("name", ["sheared_face", "boxed_face"])
def test_a_removed_face_is_not_put_back(altered, defaced, model, name):
    found, volume = defaced[name], defaced[name].volume
    assert found.findings.removed[model.prior.anatomy.face].mean() > 0.5
    gone = (volume.voxels == 0) & (altered.signal > 0) & (altered.y > 70)
    assert not found.segmentation.voxels[gone].any()
    assert not np.isfinite(found.landmarks["skin_pronasale"]).any() and found.attributes.sex is None
    for result in (found.skull, found.segmentation):
        with pytest.raises(InputError, match="face was removed"):
            reconstruct(result, model=model)


def test_a_real_defaced_scan_through_the_command_line(data, tmp_path, capsys):
    assert main(["fit", str(data / "mr" / "defaced.nii.gz"), "--out", str(tmp_path), "--stl"]) == 0
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["defaced"] and "defaced" in result["warnings"][0]
    assert not read_landmarks(tmp_path / "landmarks.mrk.json").placed.all()
    for name in ("skull.ply", "segmentation.seg.nrrd", "skull.stl"):
        assert main(["reconstruct", str(tmp_path / name), "--out", str(tmp_path / "face")]) == 2
        assert "face was removed" in capsys.readouterr().err


def test_a_craniotomy_stays_open_in_the_labels_and_is_completed_in_the_mesh(altered, model):
    found, was = fit(altered.craniotomy()[0], model=model), altered.fitted
    middle = length(np.stack([altered.x, altered.y, altered.z], axis=-1) - [62, 0, 95]) < 20
    assert (
        (found.segmentation.voxels[middle] == Label.CRANIUM).mean()
        < 0.01
        < (altered.labels[middle] == Label.CRANIUM).mean()
    )
    assert found.findings.defect_cm2 == pytest.approx(28, abs=9) and "no bone" in found.verdict.warnings[0]
    inferred = found.findings.defect[model.prior.anatomy.skull]
    assert found.skull_maps["inferred"][inferred].all() and not found.skull_maps["supported"][inferred].any()
    assert mean_distance(found.skull.vertices[inferred], was.skull) < 1.5


def test_thin_bone_and_a_face_wrapped_onto_the_occiput_are_no_defects(data, model):
    folded = Altered(fit(_training_scan(data, "IXI034"), model=model))
    for sound in (_training_scan(data, "IXI521"), folded.t2()[0], folded.wrap_around()[0]):
        assert fit(sound, model=model).findings.defect_cm2 == 0


def test_where_the_scan_ends_the_uncertainty_is_about_the_error(data, model, anatomy):
    # The model guesses a head that it was trained on too well.
    altered = Altered(fit(data / "mr" / "t1-pycortex.nii.gz", model=model))
    found, was = fit(altered.padded_below()[0], model=model), altered.fitted
    lost = ~found.findings.shown & was.findings.certainty.supported
    errors = dot(found.vertices - was.vertices, Surface(was.vertices, anatomy.triangles).normals)
    assert lost.sum() > 2000 and not found.findings.certainty.supported[lost].any()
    assert 0.6 < np.sqrt(np.mean(np.square(errors / found.findings.certainty.uncertainty)[lost])) < 1.5


@pytest.mark.parametrize("as_mr", [False, True])
def test_real_shoulders_are_no_head(data, model, as_mr):
    ct = read_volume(data / "ct-cohort" / "pt_002.nii.gz")
    heights = ct.positions()[..., 2]
    low = ct.cropped(bounding_box(heights < heights.min() + 75))
    scan = low.holding(np.interp(low.voxels, [-900, -100, 50, 400], [0, 500, 300, 40])) if as_mr else low
    try:
        verdict = fit(scan, model=model).verdict
    except FaceReconstructionError as error:
        verdict = Verdict("failed", (str(error),))
    assert verdict.quality == "failed" and verdict.warnings[0].startswith("No ")


def test_the_surfaces_of_a_real_fit_do_not_fold(altered, model, anatomy):
    fitted = altered.fitted.fit
    free, smooth = (
        Surface(shape, anatomy.triangles)
        for shape in (fitted.shape, model.prior.shape.instance(fitted.coefficients))
    )
    assert np.mean(dot(free.area_vectors, smooth.area_vectors) < 0) < 0.002


def test_thin_bone_and_a_large_sinus_in_a_coarse_ct_are_no_defects(data, model):
    for name in ("pt_101", "pt_319"):
        assert fit(data / "ct-cohort" / f"{name}.nii.gz", model=model).findings.defect_cm2 == 0


def test_a_real_defect_in_ct(data, model):
    found = fit(data / "ct" / "invesalius.nii.gz", model=model)
    places = found.vertices[found.findings.defect]
    assert found.findings.defect_cm2 > 5 and np.mean(found.segmentation.sample(places) == Label.CRANIUM) < 0.1
    assert found.fit.shape[found.findings.defect, 1].min() > 30  # frontal
