import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from shapes import ball, mean_distance, random_pose

from FaceReconstructionLib import ShapeModel
from FaceReconstructionLib.fitting.skull.fit import skull_search
from FaceReconstructionLib.geometry.cloud import Cloud
from FaceReconstructionLib.geometry.procrustes import Pose
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.registration.freeform import FreeForm, Level
from FaceReconstructionLib.registration.loop import Fit, Stage, deform, fit_model
from FaceReconstructionLib.registration.matching import CloudSource, RaySource
from FaceReconstructionLib.registration.pose.braincase_search import any_rotation

EGG = ball(1, 3000).moved_to(ball(1, 3000).vertices * [40, 55, 70])
STAGES = (Stage(15, 2, 5), Stage(6, 0.5, 5), Stage(2, 0.2, 5))


def source_for(cloud):
    return CloudSource(np.arange(len(EGG.vertices)), cloud, cloud.thinned(6))


def test_the_loop_recovers_pose_and_shape_despite_a_hole_and_clutter():
    stretches = ShapeModel(EGG.vertices, 0.05 * EGG.vertices[..., None] * np.eye(3))
    truth = np.array([1.5, -1, 0.5])
    pose = Pose(Rotation.from_rotvec([0.1, -0.1, 0.05]).as_matrix(), np.ones(3) * 3)
    target = EGG.moved_to(pose(stretches.instance(truth))).sample(30_000)
    target = target[target.points[:, 2] < 40]
    pad = target[target.points[:, 0] > 30]
    cluttered = Cloud(
        np.vstack([target.points, pad.points + 8 * pad.normals]), np.vstack([target.normals, pad.normals])
    )
    start = Fit.at(stretches, Pose.identity())
    fit = fit_model(stretches, EGG.triangles, start, [source_for(cluttered)], STAGES)
    assert fit.coefficients == pytest.approx(truth, abs=0.05)
    assert length(fit.vertices - pose(stretches.instance(truth))).max() < 0.4


def test_free_form_reaches_a_bump_that_the_model_lacks_and_leaves_the_unseen_alone():
    rigid = ShapeModel(EGG.vertices, np.zeros((3000, 3, 0)))
    bump = 3 * np.exp(-np.square(length(EGG.vertices - [40, 0, 0]) / 15))
    truth = EGG.moved_to(EGG.vertices + bump[:, None] * EGG.normals)
    target = truth.sample(30_000)
    free_form = FreeForm(EGG.cloud, np.zeros(3000, int), [Level(6, 1), Level(15, 1)])
    sources = [source_for(target[target.points[:, 0] > -10])]
    fit = deform(
        free_form.starting_from(EGG.vertices),
        EGG.triangles,
        Fit.at(rigid, Pose.identity()),
        sources,
        [Stage(6, 0.3)] * 3,
    )
    assert mean_distance(fit.vertices[bump > 1], truth) < 0.15
    assert length(fit.vertices - EGG.vertices)[EGG.vertices[:, 0] < -25].max() < 0.2


def test_a_ray_gives_its_peak_and_a_flat_likelihood_gives_no_match():
    offsets = np.arange(-8, 8.1, 0.5)
    rays = Cloud(np.zeros((2, 3)), np.tile([0.0, 0, 1], (2, 1)))
    likelihoods = np.stack([np.ones(len(offsets)), np.exp(-0.5 * (offsets - 2.5) ** 2)])
    matches = RaySource(np.arange(2), rays, offsets, likelihoods)(rays, 6)
    assert matches.vertices.tolist() == [1]
    assert matches.targets[0] == pytest.approx([0, 0, 2.5], abs=0.05)


@pytest.mark.parametrize("seed", range(6))
def test_search_finds_a_skull_without_its_top_in_any_pose(model, anatomy, head, seed):
    pose, bone = random_pose(seed), anatomy.skull_surface(head).sample(40_000)
    bone = bone[bone.points[:, 2] < 70]
    found = skull_search(model.prior)(Cloud(pose(bone.points), pose.turn(bone.normals)), any_rotation(), 1)[0]
    assert length(found(bone.points) - pose(bone.points)).mean() < 6
