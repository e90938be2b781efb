"""Labels, the printable skull and their measures, on a generated CT whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from FaceReconstructionLib import InputError, Surface, Volume, fit, measure_labels, printable_bone
from FaceReconstructionLib.geometry.closest import closest_points
from FaceReconstructionLib.geometry.vectors import dot, length
from FaceReconstructionLib.models.head.anatomy import Part
from FaceReconstructionLib.segmentation.labelling import labels_of
from FaceReconstructionLib.segmentation.labels import BONE, Label, segment
from FaceReconstructionLib.segmentation.layout import Layout
from FaceReconstructionLib.segmentation.masks import grown, hemmed_in
from FaceReconstructionLib.segmentation.neck import add_neck, below_the_head
from FaceReconstructionLib.segmentation.pieces import Pieces


class Phantom:
    """A head with what the model lacks, and without its upper teeth."""

    def __init__(self, anatomy, head):
        grid = Volume.around(head, 1.2, 14)
        marks, places = anatomy.landmarks(head), grid.positions().astype(np.float32)
        right, forward, up = np.moveaxis(places, -1, 0)
        self.marks, self.places = marks, places
        self.true = true = segment(anatomy, head, grid).voxels
        soft, low = true == Label.SOFT_TISSUE, marks["skull_menton"][2]

        def ball(centre, radii):
            return length((places - np.float32(centre)) / np.float32(radii)) < 1

        from_canal = np.hypot(right, forward - marks["skull_opisthion"][1] - 35)
        self.neck = (from_canal < 45) & (up < low) & (true == 0)
        self.spine = (from_canal < 9) & (up < marks["skull_opisthion"][2] - 12)
        self.hole = ball(marks["skull_vertex"], [7.5, 7.5, 30]) & (true == Label.CRANIUM)
        self.sinus = ball(marks["skull_orbitale_right"] + [-6, -19, -14], [6, 10, 8])
        self.eye = ball(marks["skull_orbitale_left"] + [1, 2, 20], 12) & soft
        self.teeth = (true == Label.CRANIUM) & (up < marks["skull_prosthion"][2] - 1) & (forward > 25)
        self.couch = np.abs(forward - head[:, 1].min() + 1.5) < 1.5
        jaw = head[anatomy.parts == Part.MANDIBLE]
        filling = jaw[length(jaw - marks["skull_prosthion"] - [22, -20, -20]).argmin()]
        self.streak = ball(filling - [18, 0, 0], [9, 2, 2]) & soft
        values = np.array([-1000, -80, 1200, 1200, 30], np.float32)[true]
        for part, value in (
            (self.neck | self.hole | self.teeth | self.eye, 30),
            (self.spine, 600),
            (self.sinus, -1000),
            (self.couch & (true == 0), 500),
            (self.streak, 900),
            (ball(filling, 3), 8000),
        ):
            values[part] = value
        noise = np.random.default_rng(0).normal(0, 10, values.shape)
        self.ct = grid.holding((grid.holding(values).blurred(0.5).voxels + noise).astype(np.int16))


@pytest.fixture(scope="module")
def phantom(anatomy, head):
    return Phantom(anatomy, head)


@pytest.fixture(scope="module")
def result(phantom, model):
    return fit(phantom.ct, model=model)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.mark.parametrize(
    "part, labels",
    [
        ("neck", [Label.SOFT_TISSUE, Label.SPINE]),
        ("spine", [Label.SPINE]),
        ("hole", [Label.SOFT_TISSUE, Label.INTRACRANIAL]),
        ("sinus", [Label.AIR]),
        ("eye", [Label.EYES]),
        ("teeth", [Label.SOFT_TISSUE]),
        ("streak", [Label.SOFT_TISSUE]),
    ],
)
def test_the_voxels_decide(phantom, result, part, labels):
    assert np.isin(result.segmentation.voxels[getattr(phantom, part)], labels).mean() > 0.85


def test_the_model_names_the_bones_and_leaves_out_the_couch(phantom, result):
    found, kept = result.segmentation.voxels, ~(phantom.teeth | phantom.hole | phantom.sinus)
    assert all(dice(found == label, (phantom.true == label) & kept) > 0.9 for label in BONE)
    assert (found[phantom.couch] > 0).mean() < 0.05 and (found[phantom.couch] > 1).mean() < 0.001


def labels_with(phantom, result, *parts, noise=0):
    """Of the phantom with some parts set to other values, under the same fit."""
    values = phantom.ct.voxels.copy()
    for part, value in parts:
        values[part] = value
    values += np.random.default_rng(1).normal(0, noise, values.shape).astype(np.int16) if noise else 0
    return labels_of(result.model.prior, result.scan, result.findings, phantom.ct.holding(values)).voxels


def test_a_thick_holder_and_a_headboard_are_left_out_and_a_saw_cut_stays_open(phantom, result):
    right, forward, up = np.moveaxis(phantom.places, -1, 0)
    outside, spacing = phantom.ct.voxels < -450, phantom.ct.spacing
    holder = grown(phantom.true > 0, 8, spacing) & outside & (right > 30) & (up > 20)
    board = (np.abs(forward - np.median(forward[phantom.neck])) < 4.5) & (up < up.min() + 30) & ~phantom.neck
    board &= phantom.true == 0
    cut = (np.abs(forward + 20) < 1.3) & (up > 60) & (phantom.true == Label.CRANIUM)
    found = labels_with(phantom, result, (holder, 300), (board, 40), (cut, 30))
    assert (found[holder] > 0).mean() < 0.1 and not found[board & (np.abs(right) > 70)].any()
    assert (found[cut] == Label.CRANIUM).mean() < 0.1


def test_the_arteries_of_an_angiogram_are_not_bone(phantom, result):
    right, forward, up = np.moveaxis(phantom.places, -1, 0)
    beside_spine = np.hypot(np.abs(right) - 24, forward - np.median(forward[phantom.spine])) < 3.5
    carotids = beside_spine & ((phantom.true == Label.SOFT_TISSUE) | phantom.neck) & (up < 0)
    cerebral = np.hypot(np.abs(right) - 25, up % 25 - 12) < 2
    cerebral &= (phantom.true == Label.INTRACRANIAL) & (up > 10)
    found = labels_with(phantom, result, (carotids | cerebral, 480), (phantom.spine, 900))
    assert (found[carotids] == Label.SOFT_TISSUE).mean() > 0.9
    assert (found[cerebral] == Label.INTRACRANIAL).mean() > 0.9
    assert (found[phantom.spine] == Label.SPINE).mean() > 0.9
    assert dice(np.isin(found, BONE), np.isin(result.segmentation.voxels, BONE)) > 0.99


def test_spongy_bone_is_kept_in_the_slices_of_a_filling(phantom, result):
    filling = phantom.places[phantom.ct.voxels > 3000].mean(axis=0)
    right, forward, up = np.moveaxis(phantom.places - filling, -1, 0)
    vertebra = (np.hypot(right + filling[0], forward + 48) < 7) & (np.abs(up) < 14)
    vertebra &= phantom.true == Label.SOFT_TISSUE
    found = labels_with(phantom, result, (vertebra, 450))
    assert np.isin(found[vertebra & (np.abs(up) < 5)], [Label.SPINE, *BONE]).mean() > 0.9


def test_a_defaced_ct_keeps_the_sinuses_behind_the_cut(phantom, model):
    _, forward, up = np.moveaxis(phantom.places, -1, 0)
    face = (forward > forward[phantom.sinus].max() + 9) & (up < phantom.marks["skull_glabella"][2] + 15)
    found = fit(phantom.ct.holding(np.where(face, -1000, phantom.ct.voxels)), model=model).segmentation
    assert found.defaced and not found.voxels[face].any()
    assert (found.voxels[phantom.sinus] == Label.AIR).mean() > 0.85


def test_noise_does_not_swell_the_bone(phantom, result):
    found = np.isin(labels_with(phantom, result, noise=80), BONE)
    assert dice(found, np.isin(result.segmentation.voxels, BONE)) > 0.975


def test_a_dry_skull_is_sent_to_reconstruct(phantom, model):
    dry = phantom.ct.holding(np.where(np.isin(phantom.true, BONE), 1200, -1000)).blurred(0.5)
    with pytest.raises(InputError, match=r"dry skull.*reconstruct"):
        fit(dry, model=model)


def test_a_childs_skull_is_found(phantom, result, model):
    small = fit(phantom.ct.moved_by(np.diag([0.72, 0.72, 0.72, 1])), model=model)
    assert length(small.vertices - 0.72 * result.vertices)[model.prior.on_skull].mean() < 2
    assert dice(*(one.segmentation.voxels == Label.INTRACRANIAL for one in (small, result))) > 0.97


def test_no_circumference_is_taken_round_an_arm(phantom, result):
    labels = result.segmentation
    swelling = grown(labels.voxels > 0, 6, labels.spacing) & (phantom.places[..., 1] < 0)
    girths = []
    for beside in (
        swelling & (phantom.places[..., 0] > 0),
        (phantom.places[..., 0] > 30) & (phantom.places[..., 1] < 0),
    ):
        edited = labels.holding(np.maximum(labels.voxels, beside))
        girths.append(measure_labels(edited, result.skin, result.skull)[1].value)
    assert girths[0] > result.measurements[1].value + 5 and girths[1] is None


def test_thick_slices_withhold_only_the_thin_depths_that_run_across_them(phantom, result):
    thick = phantom.ct.regridded(phantom.ct.voxels[..., ::3], phantom.ct.affine @ np.diag([1, 1, 3, 1]))
    withheld = set(replace(result, volume=thick).uncovered) - set(result.uncovered)
    assert withheld == {f"Tissue depth at {site}" for site in ("vertex", "rhinion", "menton")}


def test_lost_teeth_are_not_fitted_and_are_marked(phantom, result, anatomy, head):
    inside = phantom.ct.holding(ndimage.binary_dilation(phantom.teeth)).sample(head, 0) > 0.9
    crowns = inside & (anatomy.parts == Part.CRANIUM) & (head[:, 2] < np.median(head[inside, 2]))
    assert result.record.inferred[crowns].mean() > 0.8
    assert np.median(result.vertices[crowns, 2] - head[crowns, 2]) > 3
    assert result.record.inferred[anatomy.parts == Part.MANDIBLE].mean() < 0.1


def test_measures_are_those_of_the_phantom(phantom, result, anatomy, head):
    values, ml = {one.name: one.value for one in result.measurements}, phantom.ct.spacing.prod() / 1000
    marks, cavity = anatomy.landmarks(head), phantom.true == Label.INTRACRANIAL
    assert values["Intracranial volume"] == pytest.approx(cavity.sum() * ml, rel=0.015)
    assert values["Maxillary sinus volume, right"] == pytest.approx(phantom.sinus.sum() * ml, rel=0.1)
    assert values["Maxillary sinus volume, left"] == values["Frontal sinus volume"] == 0
    to_subnasale = length(marks["skin_subnasale"] - marks["skull_subspinale"])
    assert values["Tissue depth at subspinale"] == pytest.approx(to_subnasale, abs=2)
    parietal = anatomy.vault & (length(head - marks["skull_vertex"] - [40, -10, -15]) < 35)
    across = closest_points(Surface(head, anatomy.cavity_triangles), head[parietal]).distances
    assert values["Vault thickness, parietal, right"] == pytest.approx(across.mean(), abs=0.8)


def test_the_old_four_labels_give_no_sinus_and_unseen_bone_no_thickness(result):
    four = result.segmentation.holding(
        np.array([0, 1, 2, 3, 4, 1, 1, 1], np.uint8)[result.segmentation.voxels]
    )
    skull = result.skull
    cut = replace(skull, record=skull.record.of(skull.vertices[:, 2] > 90))
    values = {one.name: one.value for one in measure_labels(four, result.skin, cut)}
    assert values["Frontal sinus volume"] is None and values["Vault thickness, parietal, left"] is None
    assert values["Vault thickness, temporal, left"] > 1


def test_finer_voxels_than_the_fit_uses_have_their_say(phantom, result, model):
    fine = phantom.ct.regridded(phantom.ct.voxels.repeat(2, 0), phantom.ct.affine @ np.diag([0.5, 1, 1, 1]))
    fine.affine[0, 3] -= 0.3
    fine.voxels[1:-1:2] = (fine.voxels[:-2:2] + fine.voxels[2::2]) // 2
    found = labels_of(model.prior, result.scan, result.findings, fine).voxels
    turned = Volume(fine.voxels.T, fine.affine[:, [2, 1, 0, 3]])  # in Fortran's order, as nibabel gives it
    scan = replace(
        result.scan, image=Volume(result.scan.image.voxels.T, result.scan.image.affine[:, [2, 1, 0, 3]])
    )
    assert (found == labels_of(model.prior, scan, result.findings, turned).voxels.T).mean() > 0.999
    differ = np.isin(found[::2], BONE) != np.isin(found[1::2], BONE)
    brighter = fine.voxels[::2] > fine.voxels[1::2]
    assert differ.sum() > 10_000 and (np.isin(found[::2], BONE) == brighter)[differ].mean() > 0.98


@pytest.mark.parametrize("with_ct", [False, True])
def test_a_ball_in_thick_slices_prints_without_terraces(with_ct):
    grid = Volume(np.zeros((90, 90, 90)), np.eye(4))
    radii = length(grid.positions() - 44.6)
    values = np.interp(radii, [29.5, 30.5, 41, 42], [600, 0, 0, -1000]).reshape(90, 90, 30, 3).mean(axis=3)
    ct = Volume(values, np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 3, 1], [0, 0, 0, 1.0]]), modality="CT")
    ball = printable_bone(ct.holding((values > 300) * np.uint8(Label.CRANIUM)), ct if with_ct else None)
    outward = ball.vertices - 44.6
    assert np.abs(length(outward) - 30).mean() < (0.15 if with_ct else 0.25)
    assert np.degrees(np.arccos(dot(ball.normals, outward / length(outward)[:, None]).clip(max=1))).mean() < 7


def test_an_mr_has_soft_tissue_down_to_its_edge(fitted, model, anatomy):
    grid = Volume.around(np.vstack([fitted.vertices, [0, 0, -170]]), 2.0, 10)
    layout, places = Layout(model.prior, fitted.findings, grid), grid.positions()
    from_axis = length((places - fitted.vertices[anatomy.neck_cut].mean(axis=0))[..., :2])
    neck = (from_axis < 45) & (places[..., 2] < -20)
    image = ((layout.filled.voxels > 0) | neck) & ~((from_axis < 8) & neck)  # with a dark spine
    labels, below = layout.filled, below_the_head(layout, grid)
    assert not labels.voxels[..., 0].any()
    add_neck(labels, layout, replace(fitted.scan, image=grid.holding(image.astype(np.float32))))
    assert dice(labels.voxels[..., :20] > 0, neck[..., :20]) > 0.95 and below[..., :20].all()


def test_a_point_moves_a_thin_wall_whole(fitted, model, anatomy, t1):
    before = Surface(fitted.vertices, anatomy.triangles).cloud
    is_thin = np.abs(length(model.prior.shape.mean - model.prior.shape.mean[anatomy.opposite]) - 2.5) < 1.5
    wall = np.flatnonzero(model.prior.regions.facial_bone & is_thin)
    outer = wall[length(before.points[wall] - fitted.landmarks["skull_orbitale_left"] - [3, 0, -14]).argmin()]
    point = before.points[outer] + 3 * before.normals[outer]
    result = fit(t1, bone_points=[point], previous=fitted)
    moved = (result.vertices - before.points) @ before.normals[outer]
    assert moved[outer] > 2.5 and moved[anatomy.opposite[outer]] > moved[outer] - 1
    bone = result.segmentation.holding(np.isin(result.segmentation.voxels, BONE))
    under, over = bone.profiles(point[None], before.normals[[outer]], np.array([-1.0, 1.5]))[0]
    assert under > 0.5 > over


def test_an_air_point_hollows_dark_bone_and_leaves_its_wall(fitted, t1):
    places = t1.positions()
    mastoid = length(places - fitted.landmarks["skull_porion_left"] - [6, -14, -4]) < 14
    depths = ndimage.distance_transform_edt(mastoid & np.isin(fitted.segmentation.voxels, BONE))
    centre = places.reshape(-1, 3)[depths.argmax()]
    gaps = length(places - centre)
    was_bone = np.isin(fitted.segmentation.voxels, BONE) & (gaps < 12)
    labels = fit(
        t1.holding(np.where(was_bone, 20, t1.voxels)), air_points=[centre], previous=fitted
    ).segmentation
    behind_wall = depths > 2
    assert (labels.voxels[behind_wall & (gaps < 3)] == Label.AIR).mean() > 0.9
    by_brain = ndimage.binary_dilation(labels.voxels == Label.INTRACRANIAL) & (gaps < 12)
    assert not (labels.voxels[by_brain] == Label.AIR).any()
    with pytest.raises(InputError, match="Air point 1 is outside the head"):
        fit(t1, air_points=[[0, 0, 400]], previous=fitted)


@given(st.integers(0, 999), st.floats(0.3, 5), st.tuples(*[st.sampled_from([0.5, 0.9, 1.0, 3.0])] * 3))
def test_growing_a_mask_takes_in_all_within_the_radius(seed, radius, spacing):
    mask = np.random.default_rng(seed).random((7, 12, 9)) < 0.01
    mask[3, 4, 5] = True
    gaps, found = ndimage.distance_transform_edt(~mask, spacing), grown(mask, radius, np.array(spacing))
    assert found[gaps < radius - 0.02].all() and not found[gaps > radius + 0.02].any()


@given(st.integers(0, 999), st.sampled_from([0, 0.1, 0.3, 0.6, 1]), st.tuples(*[st.integers(1, 18)] * 3))
def test_the_quick_masks_agree_with_scipy(seed, share, shape):
    values = np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
    mask, (numbers, count) = values < 256 * share, ndimage.label(values < 256 * share)
    pieces, sizes = Pieces(mask), np.bincount(numbers.ravel(), minlength=count + 1)
    assert sorted(pieces.sizes) == sorted(sizes[1:])
    assert np.array_equal(pieces.mask_of(pieces.sizes > 2), mask & (sizes > 2)[numbers])
    assert pieces.overlaps(values % 2 == 1).sum() == (values[mask] % 2).sum()
    ball = ndimage.generate_binary_structure(3, 2)
    assert np.array_equal(grown(values, 1.5, np.ones(3)), ndimage.maximum_filter(values, footprint=ball))
    for axis in range(3):
        before, after = mask.cumsum(axis), np.flip(np.flip(mask, axis).cumsum(axis), axis)
        assert np.array_equal(hemmed_in(mask, axis), (before > 0) & (after > 0))


def test_a_real_ct_keeps_to_its_own_bone(data, model):
    found = fit(data / "ct" / "invesalius.nii.gz", model=model)
    ct, labels, ml = found.volume, found.segmentation.voxels, found.volume.spacing.prod() / 1000
    assert (np.isin(labels, BONE) & ~grown(ct.voxels > 150, 2, ct.spacing)).sum() * ml < 2
    assert (np.isin(labels, [Label.SOFT_TISSUE, Label.INTRACRANIAL]) & (ct.voxels > 400)).sum() * ml < 4
    assert 11 < (labels == Label.EYES).sum() * ml < 19
    # From behind each globe towards the nose, the wall of the orbit comes before the ethmoid's air.
    patch = np.stack(np.meshgrid([0], np.arange(-32, -14), np.arange(8, 20)), axis=-1).reshape(-1, 3)
    for side, to_nose in (("right", -1), ("left", 1)):
        starts = found.landmarks[f"skull_orbitale_{side}"] + found.pose.turn(
            patch + np.array([7 * to_nose, 0, 0])
        )
        lines = starts[:, None] + np.arange(0, 25, 0.25)[:, None] * found.pose.turn(
            np.array([[to_nose, 0, 0]])
        )
        met = labels[tuple(np.rint(ct.to_index(lines)).astype(int).T)].T
        first = met[np.arange(len(met)), np.isin(met, [Label.CRANIUM, Label.AIR]).argmax(axis=1)]
        assert (first == Label.CRANIUM).mean() > 0.9
