"""What a scan is taken for, however its values are stored."""

import json
from dataclasses import replace

import numpy as np
import pytest
from weighted_heads import SEQUENCES, scanned, tissue_map

from FaceReconstructionLib import InputError, Landmarks, batch, fit, reconstruct
from FaceReconstructionLib.cli.main import main
from FaceReconstructionLib.fitting.placement import placed_cloud
from FaceReconstructionLib.fitting.scan.corrections import START_POINTS
from FaceReconstructionLib.fitting.scan.fit import fit_head
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.imaging.modality import is_ct, modality_of
from FaceReconstructionLib.imaging.scan import Scan, working_volume
from FaceReconstructionLib.imaging.weighting import Contrasts, weighting_of
from FaceReconstructionLib.io.volumes.files import read_volume, write_volume


def _outside_the_bore(volume):
    offsets = (volume.positions() - volume.to_world(np.array(volume.voxels.shape) / 2))[..., :2]
    return length(offsets) > 0.9 * length(offsets).max()


def _cone_beam(hounsfield, _):
    return 0.7 * hounsfield - 150 + np.random.default_rng(0).normal(0, 30, hounsfield.shape)


STORED = {
    "air at 0": lambda hu, _: hu + 1024,
    "0 to 1": lambda hu, _: np.clip((hu + 1000) / 3000, 0, 1),
    "8 bits": lambda hu, _: np.round(np.clip((hu + 1000) / 3000, 0, 1) * 255).astype(np.uint8),
    "padded, air at 24": lambda hu, outside: np.where(outside, -32768, hu + 1024),
    "padded, 0 to 1": lambda hu, outside: np.where(outside, 0, (hu + 3024) / 6000),
    "cone beam": _cone_beam,
}


@pytest.fixture(scope="module", params=["ct/cerr.nii.gz", "ct-cohort/pt_004.nii.gz"])
def real_ct(request, data):
    return read_volume(data / request.param).binned(3.0)


@pytest.mark.parametrize("way", STORED)
def test_a_ct_is_brought_to_hounsfield_units_and_says_so(real_ct, way):
    found = working_volume(real_ct.holding(STORED[way](real_ct.voxels, _outside_the_bore(real_ct))))
    places = real_ct.positions()[(real_ct.voxels > -100) & (real_ct.voxels < 600)][::7]
    assert found.modality == "CT" and "not in Hounsfield units" in found.notes[0]
    assert abs(np.nanmedian(found.sample(places) - real_ct.sample(places))) < 25


@pytest.mark.parametrize("padding", [-3024, 0])
def test_padding_around_a_calibrated_ct_becomes_air_and_changes_nothing_else(real_ct, padding):
    outside = _outside_the_bore(real_ct)
    found = working_volume(real_ct.holding(np.where(outside, padding, real_ct.voxels)))
    bone = real_ct.positions()[(real_ct.voxels > 300) & ~outside]
    assert found.modality == "CT" and not found.notes
    assert np.nanmedian(np.abs(found.sample(bone) - real_ct.sample(bone))) < 0.1
    assert found.sample(real_ct.positions()[outside], -1000).max() < -990


def test_a_ct_in_a_soft_tissue_window_and_a_dry_skull_are_ct(real_ct):
    assert modality_of(real_ct.holding(np.clip(real_ct.voxels, -160, 240))) == "CT"
    dry = working_volume(real_ct.holding(np.where(real_ct.voxels > 200, real_ct.voxels, -1000)))
    assert dry.modality == "CT" and not dry.notes


@pytest.mark.parametrize("name", ["mr/t2-cropped.nii.gz", "mr/vault-only-4mm.mha", "mr-cohort/IXI014.nii.gz"])
def test_an_mr_is_the_same_with_negative_air(data, name):
    mr = read_volume(data / name).binned(2.0)
    plain, tissue = Scan.of(mr), np.median(mr.voxels[mr.voxels > mr.voxels.mean()])
    for voxels in (mr.voxels / tissue * 1030 - 1000, (mr.voxels - mr.voxels.mean()) / mr.voxels.std()):
        scan = Scan.of(mr.holding(voxels))
        assert scan.modality == "MR" and np.allclose(scan.image.voxels, plain.image.voxels, atol=0.01)


@pytest.mark.parametrize("spacing", [2, 3, 4])
def test_a_coarse_or_smooth_t1_with_bright_fat_is_no_ct(t1, spacing):
    assert modality_of(t1.binned(spacing)) == modality_of(t1.binned(spacing).blurred(1.5)) == "MR"


def test_nor_is_that_of_a_child_whose_bone_is_thinner_than_a_voxel(data):
    child = read_volume(data / "mr" / "child-oblique.nii.gz")
    assert modality_of(child.binned(4.0)) == modality_of(child.binned(2.0).blurred(1)) == "MR"


def test_labels_are_no_ct_even_with_bright_bone_or_a_cts_header(real_ct):
    labels = real_ct.holding(np.digitize(real_ct.voxels, [-400, 250]).astype(np.uint8))
    assert not is_ct(labels) and not is_ct(replace(labels, modality="CT"))
    assert is_ct(real_ct.holding(real_ct.voxels + 1024))


def test_the_header_goes_before_the_image_and_the_user_before_both(model, ct):
    mislabelled = replace(ct.binned(2.0), modality="MR")
    assert modality_of(mislabelled) == "MR" and fit(mislabelled, model=model, modality="ct").modality == "CT"
    with pytest.raises(InputError, match="not a CT or a label map"):
        reconstruct(replace(mislabelled, modality=None), model=model, modality="mr")
    for call in (fit, reconstruct, batch):
        with pytest.raises(InputError, match="'ct' or 'mr'"):
            call("scans", "results", modality="pet")


def test_a_dry_skull_in_other_units_is_reconstructed_when_called_a_ct(ct, tmp_path):
    coarse = ct.binned(2.0)
    noise = np.random.default_rng(0).normal(0, 0.01, coarse.voxels.shape)
    write_volume(tmp_path / "dry.nrrd", coarse.holding(np.maximum(coarse.voxels / 800 - 0.04, 0) + noise))
    command = ["reconstruct", str(tmp_path / "dry.nrrd"), "--out", str(tmp_path / "face")]
    assert main(command) == 2 and main([*command, "--modality", "CT"]) == 0
    assert "dry bone" in " ".join(json.loads((tmp_path / "face" / "result.json").read_text())["warnings"])


@pytest.fixture(scope="module")
def colin(data, model, anatomy):
    t1 = read_volume(data / "pairs" / "colin27-t1.nii.gz")
    found = fit_head(model.prior, Scan.of(t1))
    labels = read_volume(data / "pairs" / "colin27-labels.nii.gz")
    return tissue_map(labels, t1, anatomy.landmarks(found.vertices), found.pose), found


@pytest.mark.parametrize("sequence", SEQUENCES)
def test_each_simulated_weighting_is_named(model, colin, sequence):
    tissues, found = colin
    scan = Scan.of(scanned(tissues, sequence, slices=4))
    named = weighting_of(model.prior, scan, placed_cloud(model.prior, found), found.pose)
    assert named == SEQUENCES[sequence][0]


def test_dark_vessels_alone_do_not_make_fluid_dark():
    with_vessels = Contrasts(darkest=0.5, brightest=1.2, eyes=np.nan, cortex=1.1, bright_cortex=1.3)
    assert with_vessels.fluid is None and replace(with_vessels, eyes=2.0).fluid is None
    assert replace(with_vessels, eyes=0.2).fluid.name == "DARK"
    assert replace(with_vessels, eyes=1.1).fluid.name == "EVEN"


def test_landmarks_serve_as_a_start_and_a_wrong_type_is_named(model, t1, fitted):
    names = START_POINTS[::-1]
    start = Landmarks(names, np.array([fitted.landmarks[name] for name in names]))
    assert length(fit(t1, model=model, start=start).vertices - fitted.vertices).mean() < 1
    for name, wrong in (("volume", t1.voxels), ("mask", 3), ("start", {"a": 1}), ("previous", [1])):
        with pytest.raises(InputError, match=name):
            fit(**{"volume": t1, "model": model, name: wrong})
    with pytest.raises(InputError, match="MRHead"):
        fit("MRHead", model=model)
