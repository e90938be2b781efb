"""Real scans that took no part in training. These skip unless FACERECON_DATA is set."""

import numpy as np
import pytest
from shapes import mean_distance

from FaceReconstructionLib import evaluate, fit, reconstruct
from FaceReconstructionLib.fitting.bite import BiteSource
from FaceReconstructionLib.fitting.head_fit import fit_head
from FaceReconstructionLib.fitting.scan import Scan
from FaceReconstructionLib.io.volumes import read_volume
from FaceReconstructionLib.models.anatomy import Part
from FaceReconstructionLib.training.measures import skin_error, true_face_points


def test_accuracy_on_the_held_out_fifth_and_the_real_pair(data, model, tmp_path):
    pair = data / "pairs" / "visible-male-t1.mha", data / "pairs" / "visible-male-ct.nii.gz"
    figures = evaluate(tmp_path, ct=data / "ct-cohort", mr=data / "mr-cohort", pair=pair, model=model)
    by_name = {figure.measure: figure for figure in figures}
    skin, face = by_name["Fitted skin (mm)"], by_name["Predicted face (mm)"]
    assert skin.cases > 25 and skin.mean < 1.0 and skin.greatest < 2.0
    # The aim is no head over 5 mm. One heavy-set head is, as docs/accuracy.md says; it must get no worse.
    assert face.cases > 15 and face.mean < 2.7 and face.greatest < 5.3
    assert face.mean < by_name["Mean face placed on the skull (mm)"].mean
    assert by_name["Skull Dice"].mean > 0.65


@pytest.mark.parametrize("name", ["mr/t1-adi.nii.gz", "mr/t1-pycortex.nii.gz", "pairs/colin27-t1.nii.gz"])
def test_t1_from_other_scanners(data, model, anatomy, name):
    volume = read_volume(data / name)
    result = fit_head(model.prior, Scan.of(volume))
    points, skin = true_face_points(volume, anatomy, result), anatomy.skin_surface(result.vertices)
    # Their signal fades below the nose, where one threshold for the whole scan no longer finds the skin.
    floor = anatomy.landmarks(result.shape)["skin_subnasale"][2]
    assert skin_error(points[result.pose.inverse()(points)[:, 2] > floor], skin) < 0.6
    assert skin_error(points, skin) < 2.0


@pytest.mark.parametrize(
    "name", ["mr/t1-adi.nii.gz", "mr/t1-pycortex.nii.gz", "pairs/colin27-t1.nii.gz", "mr/vault-only-4mm.mha"]
)
def test_a_scan_that_ends_early_keeps_its_pose_and_its_bite(data, model, name):
    result = fit(data / name, model=model)
    assert result.evidence.likeness > 0.6 and result.evidence.jaw_in_view < 0.95
    lower, upper = np.split(result.pose.inverse()(result.vertices)[BiteSource(model.prior).vertices], 2)
    assert np.percentile((upper - lower)[:, 2], 10) > -1


def test_a_stripped_brain_fails(data, model):
    assert fit(data / "mr" / "brain-only.nii.gz", model=model).verdict.quality == "failed"


@pytest.mark.parametrize("name", ["cerr", "visible-female", "invesalius"])
def test_fit_and_reconstruct_find_the_same_skull_in_a_fine_ct(data, model, anatomy, name):
    path = data / "ct" / f"{name}.nii.gz"
    cranium = fit(path, model=model).vertices[anatomy.parts == Part.CRANIUM]
    assert mean_distance(cranium, reconstruct(path, model=model).skull) < 1.0


def test_a_dry_cranium_gets_a_jaw(data, model):
    result = reconstruct(data / "surfaces" / "dry-cranium.ply", model=model)
    assert mean_distance(result.bone.sample(3000).points, result.skull) < 1.5
    assert "mandible" in result.verdict.warnings[0]


def test_the_skull_is_found_among_an_atlass_labels(data, model):
    assert reconstruct(data / "ct" / "spl-labels.nrrd", model=model).notes[0].endswith("skull: 10, 25.")
