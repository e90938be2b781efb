"""Real scans that took no part in training. These skip unless FACERECON_DATA is set."""

import numpy as np
import pytest
from aims import missed, today_and_aim
from shapes import mean_distance

from FaceReconstructionLib import Attributes, evaluate, fit, reconstruct
from FaceReconstructionLib.evaluation.metrics import face_error, skin_error, true_face_points
from FaceReconstructionLib.fitting.bite import BiteSource
from FaceReconstructionLib.fitting.scan.fit import fit_head
from FaceReconstructionLib.imaging.scan import Modality, Scan
from FaceReconstructionLib.io.volumes.files import read_volume
from FaceReconstructionLib.models.head.anatomy import Part
from FaceReconstructionLib.training.cohort import find_subjects

BEST_OF_THREE = "Face from CT bone, by stated weight (mm): the best of none, 58 and 95 kg"
BY_ATTRIBUTES = "Face from the skull of an MR, by attributes (mm): "


@pytest.fixture(scope="module")
def figures(data, model, tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("held-out")
    pair = data / "pairs" / "visible-male-t1.mha", data / "pairs" / "visible-male-ct.nii.gz"
    (tmp_path / "mr").mkdir()
    held_out = [one for one in find_subjects(data / "mr-cohort", Modality.MR) if one.is_held_out]
    for one in held_out[::3]:  # to keep the tests short
        (tmp_path / "mr" / one.path.name).symlink_to(one.path)
    cohorts = {
        "ct": data / "ct-cohort",
        "mr": tmp_path / "mr",
        "attributes": data / "mr-cohort" / "attributes.csv",
    }
    return {
        figure.measure: figure for figure in evaluate(tmp_path / "out", **cohorts, pair=pair, model=model)
    }


def test_accuracy_on_the_held_out_fifth_and_the_real_pair(figures):
    mean = {name: figure.mean for name, figure in figures.items()}
    skin, face = figures["Skin in MR (mm): fitted"], figures["Face from CT bone (mm): blend"]
    assert skin.cases == 12 and skin.mean < 0.4 and skin.greatest < 0.8
    assert face.cases > 15 and face.mean < 1.98
    assert face.mean < min(mean[f"Face from CT bone (mm): {name}"] for name in ("paysan", "the mean face"))
    assert mean["Face by what bone is given (mm): without the mandible"] < face.mean + 0.7
    assert 0.87 < mean["True face inside the 90% band (share): whole"] < 0.93
    none, true, wrong = (mean[BY_ATTRIBUTES + which] for which in ("none", "true", "another's"))
    assert true < none + 0.15 and none + 0.4 < wrong
    assert mean["Sex right (share): from the face"] > 0.9
    for name in ("Age error (years)", "Weight error (kg)", "Height error (cm)"):
        assert mean[f"{name}: from the face"] < 0.8 * mean[f"{name}: always the median"]
    assert mean["Skull Dice above the orbits: segmentation"] > 0.86
    assert mean["Dice of the air in the head: segmentation"] > 0.72


def test_the_whole_skull_overlaps_the_real_pairs_ct(figures):
    assert figures["Skull Dice: segmentation"].mean > 0.80


@today_and_aim(5.5, 5.0)
def test_the_worst_face_from_ct_bone(figures, bound):
    assert figures["Face from CT bone (mm): blend"].greatest < bound


@today_and_aim(0.06, 0.01)
def test_a_skull_without_its_mandible_is_found(figures, bound):
    assert figures["Skull not found (share): without the mandible"].mean < bound


@missed("a skull that was fitted to MR already shows the weight")
def test_true_attributes_improve_the_face_on_an_mrs_skull(figures):
    assert figures[BY_ATTRIBUTES + "true"].mean < figures[BY_ATTRIBUTES + "none"].mean


@today_and_aim(0.85, 0.8)
def test_the_best_of_three_weights_beside_none(figures, bound):
    assert figures[BEST_OF_THREE].mean < bound * figures["Face from CT bone (mm): blend"].mean


@today_and_aim(1.7, 1.4)
def test_the_best_of_three_weights_on_average(figures, bound):
    assert figures[BEST_OF_THREE].mean < bound


@today_and_aim(3.2, 3.0)
def test_the_best_of_three_weights_for_the_worst_head(figures, bound):
    assert figures[BEST_OF_THREE].greatest < bound


@pytest.mark.parametrize("name", ["mr/t1-adi.nii.gz", "mr/t1-pycortex.nii.gz", "pairs/colin27-t1.nii.gz"])
def test_t1_from_other_scanners(data, model, anatomy, name):
    volume = read_volume(data / name)
    result = fit_head(model.prior, Scan.of(volume))
    points, skin = true_face_points(volume, anatomy, result), anatomy.skin_surface(result.vertices)
    # Their signal fades below the nose, where one threshold for the whole scan no longer finds the skin.
    floor = anatomy.landmarks(result.shape)["skin_subnasale"][2]
    assert skin_error(points[result.pose.inverse()(points)[:, 2] > floor], skin) < 0.6
    assert skin_error(points, skin) < (2.0 if "adi" in name else 1.0)


@missed("the aim is 1.0 mm")
def test_the_whole_face_of_a_t1_whose_signal_fades(data, model, anatomy):
    volume = read_volume(data / "mr" / "t1-adi.nii.gz")
    result = fit_head(model.prior, Scan.of(volume))
    assert skin_error(true_face_points(volume, anatomy, result), anatomy.skin_surface(result.vertices)) < 1.0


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
    fitted, predicted = fit(path, model=model), reconstruct(path, model=model)
    assert mean_distance(fitted.vertices[anatomy.parts == Part.CRANIUM], predicted.skull) < 1.0
    if name != "invesalius":  # the other two are fleshy and toothless
        points = true_face_points(read_volume(path), anatomy, fitted.fit)
        mean_face = anatomy.skin_surface(predicted.predictor.pose(model.prior.shape.mean))
        heavy = predicted.with_attributes(Attributes(weight=95)).face
        assert face_error(points, heavy) < 0.9 * face_error(points, mean_face)


def test_a_dry_cranium_gets_a_jaw(data, model):
    result = reconstruct(data / "surfaces" / "dry-cranium.ply", model=model)
    assert mean_distance(result.bone.sample(3000).points, result.skull) < 1.5
    assert "mandible" in result.verdict.warnings[0]


def test_the_skull_is_found_among_an_atlass_labels(data, model):
    assert (
        reconstruct(data / "ct" / "spl-labels.nrrd", model=model)
        .verdict.warnings[-1]
        .endswith("skull: 10, 25.")
    )
