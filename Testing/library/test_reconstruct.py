"""Faces from the skull of a generated head."""

import numpy as np
import pytest
from shapes import ball, mean_distance, random_pose

from FaceReconstructionLib import Attributes, InputError, Surface, reconstruct
from FaceReconstructionLib.geometry.surface import joined
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.imaging.bone_points import threshold_surface
from FaceReconstructionLib.reconstruction.stated import estimate_attributes
from FaceReconstructionLib.segmentation.labels import segment


def test_the_face_beats_the_mean_face(predicted, model, anatomy, head):
    mean_face = anatomy.skin_surface(model.prior.shape.mean)
    assert predicted.verdict.quality == "good"
    assert mean_distance(head[anatomy.skull], predicted.skull) < 0.2
    assert mean_distance(head[anatomy.face], predicted.face) < 0.75 * mean_distance(
        head[anatomy.face], mean_face
    )


@pytest.mark.parametrize(("seed", "level"), [(0, 150), (1, 400)])
def test_raw_bone_with_spine_and_no_vertex_in_any_pose(model, anatomy, ct, predicted, seed, level):
    bone = threshold_surface(ct, level)
    bone = Surface(bone.vertices, bone.triangles[bone.corners[:, 0, 2] < 90])
    vertebrae = [ball(17).moved_to(ball(17).vertices + np.array([0, -5, up])) for up in range(-40, -200, -30)]
    bone, pose = joined(bone, *vertebrae), random_pose(seed)
    result = reconstruct(Surface(pose(bone.vertices), bone.triangles[:, :: 1 - 2 * seed]), model=model)
    assert mean_distance(pose(predicted.vertices[anatomy.face]), result.face) < 1.0


def test_the_face_has_the_skulls_size(model, anatomy, head, predicted):
    result = reconstruct(anatomy.skull_surface(head * 1.08), model=model)
    spans = [np.ptp(face.vertices[:, 1]) for face in (result.face, predicted.face)]
    assert spans[0] / spans[1] == pytest.approx(1.08, abs=0.02)


@pytest.mark.parametrize("kind", ["ct", "mask", "chosen labels", "guessed labels", "named labels"])
def test_volumes_give_the_face_that_the_mesh_gives(
    model, anatomy, head, ct, fitted, predicted, tmp_path, kind
):
    labels = segment(anatomy, head, ct)
    given = {"ct": ct, "mask": labels.holding(255 * np.isin(labels.voxels, [2, 3]))}.get(kind, labels)
    if kind == "named labels":
        fitted.save(tmp_path)
        given = tmp_path / "segmentation.seg.nrrd"
    result = reconstruct(given, labels=[2, 3] if kind == "chosen labels" else (), model=model)
    assert mean_distance(predicted.vertices[anatomy.face], result.face) < (
        1.5 if kind == "named labels" else 0.7
    )
    assert result.verdict.warnings == (
        ("Of 4 labels, these were taken as the skull: 2, 3.",) if "guessed" in kind else ()
    )


def test_only_the_bone_of_a_ct_is_used(model, ct):
    bare = ct.holding(np.where(ct.voxels < 60, np.minimum(ct.voxels, -50), ct.voxels))
    faces = [reconstruct(volume, model=model).vertices for volume in (ct, bare)]
    assert length(faces[0] - faces[1]).mean() < 0.3


def test_an_mr_and_a_skull_in_metres_are_refused(model, anatomy, head, t1):
    with pytest.raises(InputError, match="run fit first"):
        reconstruct(t1, model=model)
    with pytest.raises(InputError, match="millimetres"):
        reconstruct(anatomy.skull_surface(head / 1000), model=model)


@pytest.mark.parametrize(
    ("name", "low", "high"), [("weight", 55, 100), ("age", 25, 75), ("height", 155, 190)]
)
def test_stated_attributes_move_the_face_their_way_over_the_same_skull(model, predicted, name, low, high):
    results = [predicted.with_attributes(Attributes(**{name: value})) for value in (low, high)]
    read = [getattr(estimate_attributes(model, result.vertices), name) for result in results]
    assert read[1] - read[0] > 0.05 * (high - low)
    assert results[0].skull.vertices == pytest.approx(results[1].skull.vertices)


def test_a_value_beyond_training_is_warned_of_and_held_at_the_edge(model, predicted):
    heaviest = next(regressor.high for regressor in model.regressors if regressor.name == "weight")
    beyond, edge = (predicted.with_attributes(Attributes(weight=kg)) for kg in (300, heaviest))
    assert "in place of 300" in beyond.verdict.warnings[-1]
    assert beyond.vertices == pytest.approx(edge.vertices)
