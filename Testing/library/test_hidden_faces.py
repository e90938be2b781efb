"""Faces that were taken out or painted over, and faces that are merely hard to see."""

from types import SimpleNamespace

import numpy as np
import pytest
from hidden_faces import BLANKED, FILLED, HiddenFaces

from FaceReconstructionLib import InputError, fit, reconstruct
from FaceReconstructionLib.fitting.placement import placed_cloud, supported
from FaceReconstructionLib.fitting.scan.defacing import Cut
from FaceReconstructionLib.fitting.scan.fit import fit_head
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.imaging.scan import Scan
from FaceReconstructionLib.io.volumes.files import read_volume
from FaceReconstructionLib.training.rounds import CohortFit, faults

MR, CT = "mr-cohort/IXI033.nii.gz", "ct-cohort/pt_004.nii.gz"


@pytest.fixture(scope="module")
def heads(data, model, anatomy):
    found = {}
    for name in (MR, CT):
        volume = read_volume(data / name)
        plain = fit_head(model.prior, Scan.of(volume))
        found[name] = HiddenFaces(volume, anatomy, plain), plain
    return found


@pytest.mark.parametrize("name", [MR, CT])
@pytest.mark.parametrize("way", BLANKED + FILLED)
def test_each_way_of_hiding_a_face_is_known_and_the_brain_is_kept(heads, model, name, way):
    faces, plain = heads[name]
    volume = getattr(faces, way)()
    cut = Cut.find(model.prior, volume, Scan.of(volume), plain)
    brain = plain.pose(np.mgrid[-30:31:10, -30:41:10, 40:61:10].reshape(3, -1).T)
    assert cut is not None and not cut.mask.sample(brain, 0).any()


def test_a_radiotherapy_mask_is_no_defacing(data, model):
    volume = read_volume(data / "ct" / "cerr.nii.gz").binned(2.0)
    scan = Scan.of(volume)
    assert Cut.find(model.prior, volume, scan, fit_head(model.prior, scan)) is None


@pytest.mark.parametrize("name", [MR, CT])
def test_nor_is_a_nose_without_its_tip(heads, model, name):
    faces, plain = heads[name]
    for volume in (faces.volume, faces.volume.holding(np.where(faces.forward > 9, faces.air, faces.voxels))):
        assert Cut.find(model.prior, volume, Scan.of(volume), plain) is None


@pytest.mark.parametrize("name", [MR, CT])
def test_a_nose_outside_a_padded_field_of_view_is_inferred(heads, model, anatomy, name):
    faces, plain = heads[name]
    # The plane just clears the brow, and leans back towards the lip.
    found = fit(faces._with(faces.forward > 4 + 0.06 * faces.up, faces.air), model=model)
    tip = length(plain.shape - anatomy.landmarks(plain.shape)["skin_pronasale"]).argmin()
    assert not found.findings.defaced and found.record.inferred[tip]
    assert length(found.vertices[tip] - plain.vertices[tip]) < 8


def test_the_visible_males_ct_ends_in_the_nose_and_still_gets_a_face(data, model):
    volume = read_volume(data / "pairs" / "visible-male-ct.nii.gz")
    assert not fit(volume, model=model).findings.defaced
    assert reconstruct(volume, model=model).verdict.quality != "failed"


def test_a_blurred_face_is_removed_and_the_vault_stays(heads, model, anatomy):
    faces, plain = heads[MR]
    found = fit(faces.blurred(), model=model)
    nasion = anatomy.landmarks(plain.shape)["skin_nasion"]
    _, forward, up = (plain.pose.inverse()(found.vertices) - nasion).T
    assert found.findings.defaced and forward[up < 5].max() < -24
    assert not found.segmentation.voxels[faces.face & (faces.forward > -22) & (faces.up < 8)].any()
    assert not found.findings.removed[anatomy.vault & (up > 40)].any()
    assert length(found.vertices - plain.vertices)[anatomy.vault].mean() < 1.5


def test_a_masked_ct_gets_no_face(heads, model):
    with pytest.raises(InputError, match="face was removed"):
        reconstruct(heads[CT][0].smooth_layer(), model=model)


def test_training_drops_a_defaced_scan_and_says_why():
    subject = SimpleNamespace(name="hidden", modality="MR")
    assert faults([CohortFit(subject, None, None, None, defaced=True)]) == {
        "hidden": "its face was removed or hidden"
    }


def _dim_in_haze(faces, dimming, haze):
    low = np.clip((-50 - faces.up) / 25, 0, 1)
    fog = haze * faces.tissue * low * np.clip((22 - faces.forward) / 10, 0, 1) * (faces.forward > -60)
    return faces.volume.holding(np.hypot(faces.voxels * (1 - dimming * low), fog))


@pytest.mark.parametrize(
    ("dimming", "haze", "has_edge"), [(0.6, 0.25, True), (0.3, 0.2, True), (0.95, 0.25, False)]
)
def test_a_chin_in_haze_is_found_by_its_edge_or_not_at_all(heads, model, anatomy, dimming, haze, has_edge):
    faces, plain = heads[MR]
    volume = _dim_in_haze(faces, dimming, haze)
    skin, pogonion = Scan.of(volume).skin, anatomy.landmarks(plain.shape)["skin_pogonion"]
    chin = placed_cloud(model.prior, plain)[model.prior.on_skin & (length(plain.shape - pogonion) < 12)]
    assert supported(chin, skin, 1.5).mean() == pytest.approx(int(has_edge), abs=0.25)
    right, forward, up = (plain.pose.inverse()(skin.points) - pogonion).T
    assert not ((np.abs(right) < 20) & (np.abs(up) < 10) & (forward > 4)).any()
    assert Cut.find(model.prior, volume, Scan.of(volume), plain) is None
