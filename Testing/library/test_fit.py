"""Fits to simulated scans of a generated head, whose true skin and skull are known."""

import numpy as np
import pytest
from shapes import dice, mean_distance, posed, random_pose

from FaceReconstructionLib import Cancelled, FaceReconstructionError, Volume, fit
from FaceReconstructionLib.fitting.layers import with_skin_outside, with_skull_inside, with_thick_bone
from FaceReconstructionLib.geometry.meshing.raster import voxelise
from FaceReconstructionLib.geometry.vectors import dot, length, unit
from FaceReconstructionLib.imaging.scan import Scan
from FaceReconstructionLib.segmentation.labels import Label, segment
from FaceReconstructionLib.training.simulation import simulate_t1


def share_of_skull_inside(anatomy, vertices):
    grid = Volume.around(vertices, 0.7, 3)
    inside = grid.holding(voxelise(anatomy.skin_surface(vertices), grid))
    return np.mean(inside.sample(vertices[anatomy.skull]) > 0.5)


def test_mr_gives_skin_skull_and_landmarks(fitted, anatomy, head):
    assert (fitted.modality, fitted.verdict.quality) == ("MR", "good")
    assert mean_distance(head[anatomy.face], fitted.skin) < 0.6
    assert mean_distance(head[anatomy.vault], fitted.skull) < 0.6
    assert length(fitted.landmarks.points - anatomy.landmarks(head).points).mean() < 2.5
    assert share_of_skull_inside(anatomy, fitted.vertices) == 1


def test_the_segmentation_is_on_the_scans_grid(fitted, anatomy, head, t1):
    found, truth = fitted.segmentation, segment(anatomy, head, t1)
    assert np.array_equal(found.affine, t1.affine)
    overlaps = [dice(found.voxels == label, truth.voxels == label) for label in list(Label)[:4]]
    assert np.all(np.array(overlaps) > [0.9, 0.8, 0.75, 0.97]), overlaps


def test_ct_is_told_from_mr_and_fitted(model, anatomy, head, ct):
    result = fit(ct, model=model)
    assert (result.modality, result.verdict.quality) == ("CT", "good")
    assert mean_distance(head[anatomy.face], result.skin) < 0.3
    assert mean_distance(head[anatomy.skull], result.skull) < 0.5


def test_the_image_and_not_the_skin_decides_where_the_inner_table_is(model, anatomy, head, fitted):
    normals = anatomy.skull_surface(head).normals
    inner = np.isin(np.arange(len(head)), anatomy.cavity_triangles)
    thickening = 4 * inner * np.exp(-np.square(length(head - [40, -10, 115]) / 45))
    changed = head.copy()
    changed[anatomy.skull] += thickening[anatomy.skull, None] * normals
    result = fit(simulate_t1(anatomy, changed, np.random.default_rng(1)), model=model)
    moved = dot((result.vertices - fitted.vertices)[anatomy.skull], normals)
    there = thickening[anatomy.skull] > 3
    assert moved[there].mean() == pytest.approx(thickening[thickening > 3].mean(), abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_any_orientation_voxel_order_and_gain_give_the_same_fit(model, t1, fitted, seed):
    pose = random_pose(seed)
    reordered = Volume(t1.voxels.transpose(1, 0, 2) * 10.0 ** (2 - 3 * seed), t1.affine[:, [1, 0, 2, 3]])
    result = fit(posed(reordered, pose), model=model)
    assert length(result.vertices - pose(fitted.vertices)).mean() < 0.8


@pytest.mark.parametrize("padded", [False, True])
def test_a_cut_through_the_head_is_not_taken_for_skin(model, anatomy, head, t1, padded):
    end = t1.voxels.shape[2] - 35
    voxels = t1.voxels[..., :end]
    if padded:
        voxels = np.concatenate(
            [voxels, np.random.default_rng(0).integers(0, 20, t1.voxels[..., end:].shape)], 2
        )
    result = fit(t1.holding(voxels), model=model)
    assert result.skin.vertices[:, 2].max() == pytest.approx(head[:, 2].max(), abs=5)


@pytest.mark.parametrize(("floor", "size"), [(15, 1.1), (30, 0.95)])
def test_a_scan_of_the_vault_alone_keeps_its_pose(model, anatomy, head, t1, floor, size):
    first = int(t1.to_index(np.array([0, 0, floor]))[2])
    vault = t1.cropped((slice(0, None), slice(0, None), slice(first, None)))
    result = fit(Volume(vault.voxels, np.diag([size, size, size, 1]) @ vault.affine), model=model)
    assert length(result.vertices - size * head)[anatomy.vault].mean() < 4
    assert result.verdict.quality == "check"


def test_nan_voxels_are_air(t1):
    holed = np.where(t1.voxels < 30, np.nan, t1.voxels)
    assert len(Scan.of(t1.holding(holed)).skin) == pytest.approx(len(Scan.of(t1).skin), rel=0.05)


@pytest.mark.parametrize("kind", ["noise", "ball", "box", "shell"])
def test_what_is_no_head_is_never_good(model, kind):
    grid = Volume(np.zeros((110, 110, 110)), np.diag([2.0, 2, 2, 1]))
    offsets, noise = grid.positions() - 110, np.random.default_rng(0).random(grid.voxels.shape)
    shape = {
        "noise": 0,
        "ball": length(offsets) < 90,
        "shell": (length(offsets) < 90) & (abs(length(offsets) - 80) > 3),
        "box": (np.abs(offsets) < 70).all(axis=-1),
    }[kind]
    try:
        quality = fit(grid.holding(20 * shape + noise), model=model).verdict.quality
    except FaceReconstructionError:
        quality = "failed"
    assert quality == "failed"


def test_cancelling_writes_nothing(model, t1, tmp_path):
    def cancel_half_way(fraction, step):
        if fraction > 0.4:
            raise Cancelled

    with pytest.raises(Cancelled):
        fit(t1, tmp_path, model=model, progress=cancel_half_way)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("mend", "fixed"), [(with_skull_inside, "skin"), (with_skin_outside, "skull")])
def test_bone_through_the_skin_is_mended_without_moving_what_was_measured(anatomy, head, mend, fixed):
    poking = head.copy()
    poking[anatomy.skull] += [4, 7, 0]
    assert share_of_skull_inside(anatomy, poking) < 0.99
    mended, kept = mend(anatomy, poking), getattr(anatomy, fixed)
    assert share_of_skull_inside(anatomy, mended) == 1
    assert np.array_equal(mended[kept], poking[kept])


def test_bone_8_mm_through_the_skin_is_not_pushed_much_further_back(anatomy, head):
    poking = head.copy()
    poking[anatomy.skull] += [4, 7, 0]
    for mend in (with_skull_inside, with_skin_outside):
        assert length(mend(anatomy, poking) - poking).max() < 12


def test_crossed_tables_are_parted(model, anatomy):
    mean, outer = model.prior.mean_cloud, np.flatnonzero(anatomy.vault)
    crossed = mean.points.copy()
    crossed[outer] -= 7 * mean.normals[outer]
    parted = with_thick_bone(anatomy, crossed, mean.points)
    inner = anatomy.opposite[outer]
    assert dot(parted[outer] - parted[inner], unit(mean.normals[outer] - mean.normals[inner])).min() > 1


@pytest.mark.parametrize("with_skull", [False, True])
def test_a_crude_phantom_fits_and_a_skull_is_supported_only_if_it_has_one(model, anatomy, head, with_skull):
    labels = segment(anatomy, head, Volume.around(head, 2.0, 10))
    found = fit(
        labels.holding(np.array([0, 90.0, 10, 10, 90] if with_skull else [0] + [90.0] * 4)[labels.voxels]),
        model=model,
    )
    assert found.verdict.quality != "failed" and mean_distance(head[anatomy.face], found.skin) < 1.0
    assert found.findings.certainty.supported[anatomy.vault].mean() == pytest.approx(int(with_skull), abs=0.2)
