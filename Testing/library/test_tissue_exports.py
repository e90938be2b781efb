import nibabel
import numpy as np
import pytest
from aims import missed
from export_checks import COLIN, inner_skull_error, least_gap, montage_error, pseudo_ct_errors, tissue_dice
from scipy import ndimage
from shapes import dice

import FaceReconstructionLib as fr
from FaceReconstructionLib.exporting.tissues import FULL, softened
from FaceReconstructionLib.geometry.procrustes import similarity
from FaceReconstructionLib.segmentation.brain import brain_matter

BRIGHTNESS = {"T1": (1.0, 0.68, 0.25), "T2": (0.3, 0.48, 1.0), "FLAIR": (0.7, 1.0, 0.15)}  # white, grey, CSF
FIRST_RELEASE_FLAT_HU = (
    161.3  # the error of the best flat value for each label of 0.1.0; see docs/accuracy.md
)
CORNERS = np.vstack([np.zeros(3), np.eye(3)])


def phantom(weighting, seed, noise=0.04):
    """A folded ball with a ventricle, under noise and a bias as strong as its contrast."""
    random, grid = np.random.default_rng(seed), fr.Volume(np.zeros((80,) * 3), np.eye(4))
    places = grid.positions() - 39.5
    radii = np.linalg.norm(places, axis=-1)
    folds = ndimage.gaussian_filter(random.normal(size=radii.shape), 3)
    truth = np.select(
        [radii > 38, (radii > 35.5) | (radii < 11), radii + 3 * folds / folds.std() > 29], [0, 3, 2], 1
    )
    values = ndimage.gaussian_filter(np.array([0.05, *BRIGHTNESS[weighting]])[truth], 0.5)
    values *= np.exp(places @ random.uniform(-0.005, 0.005, 3))
    return grid.holding((700 * (values + random.normal(0, noise, values.shape))).astype(np.float32)), truth


@pytest.mark.parametrize(("seed", "weighting"), list(enumerate(BRIGHTNESS)))
def test_the_mixture_recovers_a_phantom_through_noise_and_bias(seed, weighting):
    image, truth = phantom(weighting, seed)
    found = brain_matter(image, truth > 0, weighting, similarity(CORNERS, CORNERS - 200))
    assert min(dice(found == value, truth == value) for value in (1, 2, 3)) > 0.95


def test_a_noisy_scan_is_smoothed_more():
    image, truth = phantom("T1", 0, noise=0.15)
    found = brain_matter(image, truth > 0, "T1", similarity(CORNERS, CORNERS - 200))
    assert min(dice(found == value, truth == value) for value in (1, 2, 3)) > 0.9


def test_a_sulcus_one_voxel_wide_stays_open_in_a_quiet_scan():
    image, truth = phantom("T1", 0, noise=0.02)
    sulcus = (truth == 2) & (np.arange(80) == 40)
    image.voxels[sulcus] *= 0.6  # a little over half of it is fluid
    found = brain_matter(image, truth > 0, "T1", similarity(CORNERS, CORNERS - 200))
    assert (found[sulcus] == 3).mean() > 0.9


@pytest.mark.parametrize("spacing", [(0.5, 0.5, 0.5), (1, 1, 5), (2, 2, 2)])
def test_softening_keeps_flat_values_and_the_place_of_an_edge(spacing):
    for axis in range(3):
        step = np.moveaxis(np.zeros((12,) * 3, np.uint8) + np.uint8(FULL) * (np.arange(12) >= 6), 2, axis)
        found = np.moveaxis(softened(step, 1.0, np.array(spacing)), axis, 2)[6, 6].astype(int)
        assert (found[0], found[-1]) == (0, FULL) and 0 < found[5] < FULL / 3
        assert np.abs(found + found[::-1] - FULL).max() <= 2


def test_a_blank_cavity_is_refused():
    image, truth = phantom("T1", 0)
    with pytest.raises(fr.InputError, match="too little of the brain"):
        brain_matter(image.holding(image.voxels * 0), truth > 0, "T1", similarity(CORNERS, CORNERS))


@pytest.mark.parametrize(
    ("kind", "said"), [("tissues", "does not tell the brain's"), ("pseudo-ct", "real CT")]
)
def test_a_ct_gets_a_sentence_before_it_is_fitted(ct, model, tmp_path, monkeypatch, kind, said):
    monkeypatch.setattr("FaceReconstructionLib.workflows.fit.fit_scan", None)
    with pytest.raises(fr.InputError, match=said):
        fr.fit(ct.binned(3.0), tmp_path / "out", model=model, export=kind)


@pytest.fixture(scope="module")
def colin(data, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("colin")
    fr.fit(data / "pairs/colin27-t1.nii.gz", folder, model=model, export="tissues,pseudo-ct,mne,electrodes")
    return folder


@pytest.fixture(scope="module")
def overlaps(data, colin):
    return tissue_dice(fr.read_volume(data / "pairs/colin27-labels.nii.gz"), COLIN, colin)


@pytest.mark.parametrize(
    ("tissue", "least"),
    [
        ("white", 0.80),
        ("grey", 0.73),
        ("brain", 0.90),
        ("CSF", 0.68),
        ("vault", 0.82),
        pytest.param("CSF", 0.70, marks=missed("the aim is 0.70")),
        pytest.param("vault", 0.85, marks=missed("the aim is 0.85")),
    ],
)
def test_tissues_overlap_colin_27s_labels(overlaps, tissue, least):
    assert overlaps[tissue] >= least


@pytest.mark.parametrize(
    ("place", "tissue"),
    [
        pytest.param((8, -16, 8), 2, id="thalamus"),
        pytest.param((25, 4, 2), 2, id="putamen"),
        pytest.param((13, 14, 10), 2, id="caudate"),
        pytest.param((5, -25, -33), 1, id="pons"),
        pytest.param((35, -70, -45), 2, id="cerebellar cortex"),
        pytest.param((25, -15, 35), 1, id="centrum semiovale"),
        pytest.param((7, 8, 18), 3, id="lateral ventricle"),
    ],
)
def test_deep_parts_at_their_mni_coordinates_are_the_right_tissue(colin, place, tissue):
    tissues = fr.read_volume(colin / "tissues.nii.gz")
    around = (place + np.indices((5, 5, 5)).reshape(3, -1).T - 2)[:, None] * [[1, 1, 1], [-1, 1, 1]]
    found = tissues.voxels[tuple(np.rint(tissues.to_index(around.reshape(-1, 3))).astype(int).T)]
    assert (found == tissue).mean() > 0.6


def test_fluid_closes_around_the_brain_and_compact_bone_around_marrow(colin):
    tissues = fr.read_volume(colin / "tissues.nii.gz").voxels
    assert {0, 1, 2, 3, 5, 7, 8} <= set(np.unique(tissues)) <= {0, 1, 2, 3, 5, 6, 7, 8}
    assert set(np.unique(tissues[ndimage.maximum_filter(np.isin(tissues, [1, 2]), 3)])) == {1, 2, 3}
    assert set(np.unique(tissues[ndimage.binary_dilation(tissues == 8)])) == {7, 8}


def test_the_pseudo_ct_is_graded_by_marrow_smooth_and_says_what_it_is(colin):
    tissues, found = (fr.read_volume(colin / f"{name}.nii.gz").voxels for name in ("tissues", "pseudo-ct"))
    inside = ndimage.binary_erosion(tissues >= 7)
    compact, spongy = (np.median(found[inside & (tissues == value)]) for value in (7, 8))
    assert 1500 > compact > spongy + 150 > 550
    assert 20 < np.median(found[tissues == 1]) < 40 and np.median(found[tissues == 0]) == -1000
    assert np.percentile(np.abs(np.diff(found, axis=0)), 99.9) < 900
    assert b"Not for dose planning" in nibabel.load(colin / "pseudo-ct.nii.gz").header["descrip"].item()


def test_electrodes_and_surfaces_on_the_head_of_mnes_standard_montage(colin):
    assert montage_error(colin) < 3 and montage_error(colin, aligned=False) < 6
    assert inner_skull_error(colin) < 1.5 and least_gap(colin) > 1


@pytest.fixture(scope="module")
def pair_errors(data, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    result = fr.fit(data / "pairs/visible-male-t1.mha", folder, model=model, export="pseudo-ct")
    return pseudo_ct_errors(
        fr.read_volume(data / "pairs/visible-male-ct.nii.gz"), folder, result.segmentation
    )


def test_the_pseudo_ct_beats_flat_values_on_the_real_pair(pair_errors):
    ours, flat = pair_errors
    assert ours < flat and ours < 0.8 * FIRST_RELEASE_FLAT_HU
