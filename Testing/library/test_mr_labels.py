"""An MR's labels follow its voxels: the atlas, the classifier, and the teeth."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from aims import today_and_aim
from alterations import Altered
from ct_simulation import SimulatedFromCt
from scipy import ndimage
from shapes import dice, random_pose

from FaceReconstructionLib import Volume, fit, write_volume
from FaceReconstructionLib.fitting.scan.findings import allow_for_missing_bone, examine
from FaceReconstructionLib.fitting.scan.teeth import bare_in_mr
from FaceReconstructionLib.geometry.closest import closest_points
from FaceReconstructionLib.geometry.cloud import search_tree
from FaceReconstructionLib.geometry.meshing.raster import voxelise
from FaceReconstructionLib.geometry.procrustes import Pose
from FaceReconstructionLib.geometry.surface import Surface
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.imaging.scan import Modality
from FaceReconstructionLib.io.models.files import STARTER_MODEL, read_model, write_model
from FaceReconstructionLib.io.models.tissues import tissues_of
from FaceReconstructionLib.models.head.atlas import AirSpace, Map
from FaceReconstructionLib.progress import silent
from FaceReconstructionLib.registration.loop import Fit
from FaceReconstructionLib.segmentation.labelling import labels_of
from FaceReconstructionLib.segmentation.labels import BONE, Label, segment
from FaceReconstructionLib.segmentation.mr.features import VOXEL_MM, FittedImage
from FaceReconstructionLib.segmentation.mr.tidying import tidy
from FaceReconstructionLib.segmentation.mr.votes import SURE, labels_in, labels_on, votes_for
from FaceReconstructionLib.training.cache import Cache
from FaceReconstructionLib.training.cohort import CohortScan
from FaceReconstructionLib.training.tissues.learning import with_tissues
from FaceReconstructionLib.workers import Workers


def repainted(result, where, value):
    """The scan that was fitted, with another brightness at the places that `where` picks."""
    image = result.scan.image
    return replace(result.scan, image=image.holding(np.where(where(image.positions()), value, image.voxels)))


def test_the_starter_files_together_are_small():
    assert sum(path.stat().st_size for path in STARTER_MODEL.parent.glob("starter*")) <= 12_000_000


@pytest.mark.parametrize("seed", range(2))
def test_the_warp_takes_a_head_in_any_pose_to_the_mean(model, anatomy, head, seed):
    mean, posed = model.prior.shape.mean, random_pose(seed)(head)
    warp = tissues_of(model.prior).atlas.warp_from(anatomy, mean, posed)
    assert length(warp(posed).T - mean)[anatomy.skull].mean() < 0.7
    grid = Volume.around(posed, 9.0, 0)
    assert np.allclose(warp.of_grid(grid).reshape(3, -1), warp(grid.positions().reshape(-1, 3)), atol=0.01)


def test_the_atlas_has_each_thing_in_its_place_on_both_sides(model):
    atlas, orbitale = tissues_of(model.prior).atlas, model.landmarks["skull_orbitale_right"]
    for mirror in ([1, 1, 1], [-1, 1, 1]):
        eye, sinus = (((orbitale + step) * mirror)[:, None] for step in ([-1, -4, 18], [-8, -15, -15]))
        assert atlas.roots_at(eye)[Map.EYES] > 0.9 > 0.1 > atlas.roots_at(eye)[Map.AIR]
        assert atlas.roots_at(sinus)[Map.AIR] > 0.8 and atlas.spaces_at(sinus) == AirSpace.MAXILLARY_SINUS


@pytest.mark.parametrize("turned", [False, True])
def test_votes_keep_a_boundary_between_their_voxels(turned):
    own = Volume.around(np.array([[-20.0] * 3, [20] * 3]), 1.25, 0)
    depths = 9.3 - length(own.positions())
    leads = np.rint(np.abs(depths) * 15).clip(1, SURE)
    votes = own.holding(votes_for(np.where(depths > 0, Label.AIR, Label.CRANIUM), leads))
    grid = Volume.around(np.array([[-11.0] * 3, [11] * 3]), 0.4, 0)
    if turned:
        grid = grid.moved_by(Pose(random_pose(0).rotation, np.zeros(3)).matrix)
    found, radii = labels_on(votes, grid), length(grid.positions())
    assert np.all(found[radii < 9.1] == Label.AIR) and np.all(found[radii > 9.5] == Label.CRANIUM)


def test_air_and_eyes_are_found_where_they_were_simulated(fitted, anatomy, head):
    labels, orbitale = fitted.segmentation, anatomy.landmarks(head)["skull_orbitale_right"]
    places, right = labels.positions(), labels.positions()[..., 0] > 0
    eye = length(places - orbitale - [-1, -3, 19]) < 11
    sinus = length((places - orbitale - [-8, -15, -15]) / [14, 21, 19]) < 0.6
    assert dice((labels.voxels == Label.EYES) & right, eye) > 0.7
    assert np.mean(labels.voxels[sinus] == Label.AIR) > 0.9


def test_judging_coarse_to_fine_loses_next_to_nothing(fitted, model, t1, monkeypatch):
    monkeypatch.setattr("FaceReconstructionLib.segmentation.mr.classification._CLEAR_LEADS", [SURE + 1] * 4)
    every = labels_of(model.prior, fitted.scan, fitted.findings, t1).voxels
    for label in (Label.CRANIUM, Label.MANDIBLE, Label.AIR, Label.EYES):
        assert dice(every == label, fitted.segmentation.voxels == label) > 0.98
    assert np.any(every != fitted.segmentation.voxels)


def test_teeth_that_are_not_dark_are_left_out_and_marked(fitted, model, anatomy):
    prior, biting = model.prior, np.concatenate(model.prior.regions.opposing_teeth)
    tree = search_tree(fitted.vertices[biting])

    def crowns(points):
        return tree.query(points, distance_upper_bound=7)[0] < 7

    scan = repainted(fitted, crowns, 0.85)
    found, grid = (
        examine(prior, scan, *allow_for_missing_bone(prior, scan, fitted.fit)),
        Volume.around(fitted.vertices[biting], 1.0, 5),
    )
    teeth = np.isin(segment(anatomy, fitted.vertices, grid).voxels, BONE) & (
        tree.query(grid.positions())[0] < 4
    )
    assert found.record.inferred[biting].mean() > 0.9 > 0.1 > fitted.record.inferred[biting].mean()
    assert np.isin(labels_of(prior, scan, found, grid).voxels[teeth], BONE).mean() < 0.1
    assert np.isin(fitted.segmentation.resampled_like(grid).voxels[teeth], BONE).mean() > 0.7


def test_a_cohort_teaches_an_atlas_and_a_classifier(model, head, ct, t1, fitted, tmp_path, monkeypatch):
    prior, fits, true = model.prior, [], Fit(Pose.identity(), np.zeros(model.prior.shape.mode_count), head)
    for kind, volume in ((Modality.CT, ct), (Modality.MR, t1)):
        write_volume(tmp_path / f"{kind}.nrrd", volume.binned(2.0))
        fits.append(SimpleNamespace(subject=CohortScan(str(kind), tmp_path / f"{kind}.nrrd", kind), fit=true))
    with Workers(1) as workers:
        cache = Cache(tmp_path / "cache", "", workers)
        assert with_tissues(prior, fits, cache, silent).tissues is None
        monkeypatch.setattr("FaceReconstructionLib.training.tissues.learning.LEAST_OF_EACH", 1)
        write_model(tmp_path / "own.frmodel", replace(model, prior=with_tissues(prior, fits, cache, silent)))
    own = read_model(tmp_path / "own.frmodel").prior
    for kind in (Map.BONE, Map.EYES):
        assert 0.6 < dice(*(tissues_of(one).atlas.levels[kind] > 9 for one in (own, prior))) < 1
    labels = labels_of(own, fitted.scan, fitted.findings, t1).voxels
    assert dice(np.isin(labels, BONE), np.isin(segment(prior.anatomy, head, t1).voxels, BONE)) > 0.7


@pytest.fixture(scope="module")
def real(data, model):
    return fit(data / "mr" / "t1-pycortex.nii.gz", model=model)


def test_a_real_head_has_its_teeth_its_sinuses_and_no_hole(real, model, anatomy):
    labels, biting = real.segmentation, np.concatenate(model.prior.regions.opposing_teeth)
    millilitres = np.bincount(labels.voxels.ravel()) * np.prod(labels.spacing) / 1000
    assert 50 < millilitres[Label.AIR] < 200 and 10 < millilitres[Label.EYES] < 20 < millilitres[Label.SPINE]
    assert (
        bare_in_mr(model.prior, real.scan, Surface(real.vertices, anatomy.triangles).cloud)[biting].mean()
        < 0.1
    )
    middles = (real.vertices + real.vertices[anatomy.opposite])[anatomy.vault] / 2
    assert np.mean(labels.holding(labels.voxels == Label.CRANIUM).sample(middles) > 0.5) > 0.99


def test_a_30_mm_hole_in_a_real_t1_is_open(real, model, anatomy):
    altered = Altered(real)
    vault = real.vertices[anatomy.vault]
    centre = vault[length(vault - real.pose(np.array([[50.0, -10, 110]]))).argmin()]
    gaps, bone = length(real.volume.positions() - centre), altered.labels == Label.CRANIUM
    scar = 0.7 + altered.random.normal(0, 0.05, bone.shape)
    found = fit(real.volume.holding(np.where(bone & (gaps < 15.5), scar, altered.signal)), model=model)
    kept = found.segmentation.voxels == Label.CRANIUM
    assert kept[bone & (gaps < 12)].mean() < 0.1 and kept[bone & (gaps > 20) & (gaps < 30)].mean() > 0.8


def in_thick_slices(result, axis):
    """Of 4.8 mm, across an axis of the head, over the part of the head in view."""
    spacing = np.where(np.arange(3) == axis, 1.2, 1.0)
    grid = Volume.around(result.fit.shape[result.record.seen] / spacing, 1.0, 6)
    grid = grid.moved_by(result.pose.matrix @ np.diag([*spacing, 1]))
    rows = np.moveaxis(result.volume.interpolated_on(grid).voxels, axis, 0)
    rows = rows[: len(rows) // 4 * 4].reshape(-1, 4, *rows.shape[1:]).mean(axis=1)
    binning = np.eye(4)
    binning[axis, axis], binning[axis, 3] = 4, 1.5
    return Volume(np.moveaxis(rows, 0, axis), grid.affine @ binning)


def test_sagittal_and_coronal_thick_slices_give_one_skull(real, model):
    results = [fit(in_thick_slices(real, axis), model=model) for axis in (0, 1)]
    first, second = (one.skull for one in results)
    assert closest_points(second, first.vertices[first.seen & second.seen][::6]).distances.mean() < 0.55
    labels = [labels_of(model.prior, one.scan, one.findings, real.volume).voxels for one in results]
    for kinds, least in ((BONE, 0.88), ([Label.INTRACRANIAL], 0.98), ([Label.AIR], 0.85)):
        assert dice(*(np.isin(one, kinds) for one in labels)) > least


def test_the_sinuses_of_a_defaced_scan_have_no_holes(data, model):
    result = fit(data / "mr" / "defaced.nii.gz", model=model)
    labels, cut = result.segmentation, result.findings.cut
    in_skin = voxelise(model.prior.anatomy.skin_surface(result.vertices), labels)
    blank = labels.to_world(np.argwhere(in_skin & (labels.voxels == 0)))
    within = ndimage.binary_erosion(cut.held.voxels & ~cut.mask.voxels, iterations=4)
    assert np.sum(cut.held.holding(within).sample(blank, 0) == 1) == 0


def test_shut_in_tissue_is_bone_but_a_hole_and_a_blocked_sinus_are_not(model):
    grid = Volume.around(np.array([[-40.0, -40, 80], [40, 40, 120]]), VOXEL_MM, 0)
    x, y, z = np.moveaxis(grid.positions(), -1, 0)
    filled = np.where(np.abs(z - 100) < 10, np.uint8(Label.CRANIUM), np.uint8(Label.SOFT_TISSUE))

    def ball(right, forward, radius):
        return length(grid.positions() - [right, forward, 100]) < radius

    pulp, hole, stray = ball(-25, -20, 4), np.hypot(x - 20, y + 20) < 6, ball(-25, 20, 4)
    sinus = (np.hypot((x - 15) / 2, y - 20) < 9) & (np.abs(z - 100) < 7)
    mucus = sinus & (x > 25)
    votes = votes_for(np.select([pulp | hole | mucus, sinus | stray], [Label.SOFT_TISSUE, Label.AIR], filled))
    atlas, mean = tissues_of(model.prior).atlas, model.prior.shape.mean
    warp = atlas.warp_from(model.prior.anatomy, mean, mean)
    tidy(votes, FittedImage(filled, grid.holding(filled), warp, np.eye(3), np.ones(3)), atlas)
    labels = labels_in(votes)
    assert np.all(labels[pulp | stray] == Label.CRANIUM) and np.all(labels[sinus & ~mucus] == Label.AIR)
    assert np.mean(labels[hole] == Label.SOFT_TISSUE) > 0.99
    assert np.mean(labels[mucus] == Label.SOFT_TISSUE) > 0.95


@pytest.fixture(scope="module")
def toothless(data, model):
    """The fit of a T1 that was simulated from a CT, the truth, and its bone by the bite that the CT lacks."""
    ct = fit(data / "ct" / "cerr.nii.gz", model=model)
    truth = SimulatedFromCt(ct.volume, ct)
    found, biting = fit(truth.t1(0), model=model), np.concatenate(model.prior.regions.opposing_teeth)
    bone = truth.ct.to_world(np.argwhere(np.isin(found.segmentation.voxels, BONE)))
    in_mouth = bone[search_tree(ct.vertices[biting]).query(bone, distance_upper_bound=15)[0] < 15]
    gaps = search_tree(truth.ct.to_world(np.argwhere(truth.bone))).query(in_mouth)[0]
    return SimpleNamespace(found=found, truth=truth, biting=biting, astray=in_mouth[gaps > 2])


def test_a_t1_simulated_from_a_toothless_ct_gets_no_teeth(toothless):
    in_gums = toothless.truth.ct.sample(toothless.astray) > -200
    assert in_gums.sum() < 100  # mm³ over both jaws: a fifth of one tooth's crown
    assert toothless.truth.facial_error(toothless.found.skull) < 0.75


@today_and_aim(600, 500)
def test_little_bone_is_astray_by_a_toothless_mouth(toothless, bound):
    """In mm³. Most is on the floor of the sinuses, where the simulation paints a rim into the air."""
    assert len(toothless.astray) < bound


@today_and_aim(0.5, 0.8)
def test_lost_teeth_are_marked_inferred_as_in_the_ct(toothless, bound):
    assert toothless.found.record.inferred[toothless.biting].mean() > bound
