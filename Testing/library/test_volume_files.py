"""Scans as scanners and converters write them.

Another library writes each, so ours cannot agree with itself.
"""

import nibabel
import nibabel.testing
import numpy as np
import pytest
import SimpleITK as sitk
from dicom_files import PRIVATE, write_series
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import netcdf_file
from shapes import oblique_grid

from FaceReconstructionLib import InputError, Volume
from FaceReconstructionLib.cli.main import main
from FaceReconstructionLib.io.volumes.files import read_volume, write_volume
from FaceReconstructionLib.io.volumes.headers import volume_of


def small(seed=0, mirrored=False, slices=10):
    grid = oblique_grid(seed, mirrored, (slices, 7, 6))
    return grid.holding(np.random.default_rng(seed).integers(0, 999, grid.voxels.shape, np.int16))


def nifti(volume, qform=None, sform_code=1, fourth_axis=False):
    image = nibabel.Nifti1Image(volume.voxels.T[(..., *[None] * fourth_axis)], None)
    image.set_qform(None if qform is None else qform[:, [2, 1, 0, 3]], int(qform is not None))
    image.set_sform(volume.affine[:, [2, 1, 0, 3]], sform_code)
    return image


def sheared(volume, share):
    affine = volume.affine.copy()
    affine[:3, 0] += share * affine[:3, 1]
    return Volume(volume.voxels, affine)


def assert_same(found, volume):
    assert found.voxels == pytest.approx(volume.voxels, abs=0.02)
    assert found.affine == pytest.approx(volume.affine, abs=1e-3)


@given(st.integers(0, 999), st.booleans(), st.sampled_from(["nrrd", "nii", "nii.gz", "mha"]), st.booleans())
def test_round_trips_under_any_name(tmp_path_factory, seed, mirrored, suffix, upper):
    volume, folder = small(seed, mirrored), tmp_path_factory.mktemp("頭 scans")
    write_volume(folder / f"a.{suffix}", volume)
    found = read_volume(
        (folder / f"a.{suffix}").rename(folder / f"tête 1.{suffix.upper() if upper else suffix}")
    )
    assert_same(found, volume)
    assert not found.notes


@pytest.mark.parametrize("share", [0.0003, 0.01, 0.4], ids=["rounding", "slight", "gantry tilt"])
@pytest.mark.parametrize("with_qform", [False, True])
def test_axes_that_are_not_at_right_angles_are_kept(tmp_path, share, with_qform):
    volume = sheared(small(), share)
    nifti(volume, small().affine if with_qform else None).to_filename(tmp_path / "a.nii.gz")
    assert_same(read_volume(tmp_path / "a.nii.gz"), volume)


@pytest.mark.parametrize(("sform_code", "used"), [(1, "sform"), (4, "qform")])
def test_forms_that_disagree_are_settled_as_slicer_does_and_said(tmp_path, sform_code, used):
    forms = {"sform": small(), "qform": Volume(small().voxels, small(1, True).affine)}
    nifti(forms["sform"], forms["qform"].affine, sform_code).to_filename(tmp_path / "a.nii")
    found = read_volume(tmp_path / "a.nii")
    assert_same(found, forms[used])
    assert found.notes[0].endswith(f"placed by its {used}.")
    assert sitk.ReadImage(tmp_path / "a.nii").GetOrigin() == pytest.approx(
        found.affine[:3, 3] * [-1, -1, 1], abs=1e-3
    )


def test_scale_factors_metres_and_a_fourth_axis_of_one(tmp_path):
    volume = small().holding(small().voxels * 0.37 - 100)
    image = nifti(Volume(volume.voxels, np.diag([1e-3, 1e-3, 1e-3, 1]) @ volume.affine), fourth_axis=True)
    image.set_data_dtype(np.int16)
    image.header.set_xyzt_units("meter")
    image.to_filename(tmp_path / "a.nii")
    assert nibabel.load(tmp_path / "a.nii").dataobj.slope != 1
    assert_same(read_volume(tmp_path / "a.nii"), volume)


@pytest.mark.parametrize("suffix", ["nrrd", "mha"])
def test_a_fourth_axis_is_dropped_if_it_has_one_entry(tmp_path, suffix):
    write_volume(tmp_path / "a.nrrd", small())
    for count in (1, 2):
        sitk.WriteImage(
            sitk.JoinSeries([sitk.ReadImage(tmp_path / "a.nrrd")] * count), tmp_path / f"{count}.{suffix}"
        )
    assert_same(read_volume(tmp_path / f"1.{suffix}"), small())
    with pytest.raises(InputError, match="several values"):
        read_volume(tmp_path / f"2.{suffix}")


KINDS = {
    "a.nii.gz": nibabel.Nifti1Image,
    "two.nii": nibabel.Nifti2Image,
    "two.nii.gz": nibabel.Nifti2Image,
    "pair.hdr": nibabel.Nifti1Pair,
    "pair.img": nibabel.Nifti1Pair,
    "PAIR.HDR": nibabel.Nifti2Pair,
    "T1.mgz": nibabel.MGHImage,
    "T1.mgh": nibabel.MGHImage,
}


@pytest.mark.parametrize("name", KINDS)
def test_neuroimaging_formats_whole_in_frames_and_cut(tmp_path, name):
    volume, path = small(3, mirrored=True), tmp_path / name
    KINDS[name](volume.voxels.T, volume.affine[:, [2, 1, 0, 3]]).to_filename(path)
    found = read_volume(str(path))
    assert_same(found, volume)
    assert not found.notes and found.voxels.dtype.isnative
    frames = np.stack([volume.voxels.T + step for step in range(3)], axis=-1)
    KINDS[name](frames, volume.affine[:, [2, 1, 0, 3]]).to_filename(path)
    assert_same(read_volume(path, 2), volume.holding(volume.voxels + 1))
    for wanted in (None, 0, 4, "last"):
        with pytest.raises(InputError, match="from 1 to 3 with --frame"):
            read_volume(path, wanted)
    voxels = max(tmp_path.iterdir(), key=lambda file: file.stat().st_size)
    voxels.write_bytes(voxels.read_bytes()[:-200])
    with pytest.raises(InputError, match="truncated"):
        read_volume(path, 3)


@pytest.mark.parametrize("join", [sitk.JoinSeries, sitk.Compose], ids=["fourth axis", "sequence"])
def test_a_frame_of_a_nrrd_is_chosen(tmp_path, join):
    write_volume(tmp_path / "a.nrrd", small())
    first = sitk.ReadImage(tmp_path / "a.nrrd")
    sitk.WriteImage(join([first, first + 5]), tmp_path / "b.nrrd")
    assert_same(read_volume(tmp_path / "b.nrrd", "2"), small().holding(small().voxels + 5))


def test_minc_is_placed_by_its_direction_cosines(tmp_path):
    volume = small(2)
    directions = volume.affine[:3, :3] / volume.spacing
    with netcdf_file(tmp_path / "a.mnc", "w") as file:
        names = ("yspace", "zspace", "xspace")
        for axis, name in enumerate(names):
            file.createDimension(name, volume.voxels.shape[axis])
            own = file.createVariable(name, "i", ())
            own.spacing, own.step, own.direction_cosines = (
                "regular__",
                volume.spacing[axis],
                directions[:, axis],
            )
            own.start = directions[:, axis] @ volume.affine[:3, 3]
        file.createVariable("image", "f", names)[:] = volume.voxels
        for name in ("image-max", "image-min"):
            file.createVariable(name, "d", ())
    found = read_volume(tmp_path / "a.mnc")
    assert found.sample(volume.positions()[1:-1, 1:-1, 1:-1]) == pytest.approx(
        volume.voxels[1:-1, 1:-1, 1:-1], abs=0.5
    )


@pytest.mark.parametrize(("name", "frame"), [("small.mnc", None), ("minc2_4d.mnc", 2)])
def test_minc_2_as_its_own_tools_write_it(name, frame):
    path = nibabel.testing.data_path / name
    image, found = nibabel.load(path), read_volume(path, frame)
    assert pytest.approx(image.get_fdata()[frame - 1 if frame else ...], abs=1e-4) == found.voxels.T
    assert found.affine[:, [2, 1, 0, 3]] == pytest.approx(image.affine)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("a.nii", nibabel.Nifti1Image), ("a.nii", nibabel.Nifti2Image), ("a.hdr", nibabel.AnalyzeImage)],
)
def test_a_file_with_no_orientation_says_that_left_and_right_are_unknown(tmp_path, name, kind):
    image = kind(small().voxels.T, None)
    image.header.set_zooms((1, 2, 3))
    image.to_filename(tmp_path / name)
    found = read_volume(tmp_path / name)
    assert "left and right are unknown" in found.notes[0]
    assert found.spacing == pytest.approx([3, 2, 1])
    if kind is nibabel.Nifti1Image:  # as Slicer shows it
        assert_same(found, volume_of(sitk.ReadImage(tmp_path / name)))


def test_a_nrrd_with_no_space_says_so_too(tmp_path):
    header = b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4 4 4\nspacings: 1 1 2\nencoding: raw\n\n"
    (tmp_path / "a.nrrd").write_bytes(header + bytes(64))
    assert "left and right are unknown" in read_volume(tmp_path / "a.nrrd").notes[0]


def test_a_header_without_its_voxels_names_them(tmp_path):
    nibabel.Nifti1Pair(small().voxels, np.eye(4)).to_filename(tmp_path / "a.hdr")
    (tmp_path / "a.img").unlink()
    with pytest.raises(InputError, match=r"a\.img, are not beside it"):
        read_volume(tmp_path / "a.hdr")


def test_the_modality_comes_from_a_bids_sidecar(tmp_path):
    write_volume(tmp_path / "sub-1.2_T1w.nii.gz", small())
    assert read_volume(tmp_path / "sub-1.2_T1w.nii.gz").modality is None
    (tmp_path / "sub-1.2_T1w.json").write_text('{"Modality": "MR"}')
    assert read_volume(tmp_path / "sub-1.2_T1w.nii.gz").modality == "MR"


def right_handed(seed=0, slices=10):
    """With its slices in the order of their normal, as they are read back."""
    return small(seed, True, slices)


def test_dicom_with_a_tilted_gantry_and_a_slope_for_each_slice(tmp_path):
    volume = sheared(right_handed(), 0.4)
    write_series(tmp_path, volume, 2, rescale=True)
    assert_same(read_volume(tmp_path), volume)
    assert_same(read_volume(next(tmp_path.iterdir())), volume)


def test_localisers_and_other_files_are_passed_over(tmp_path):
    write_series(tmp_path / "DICOM" / "b", right_handed(), 2)
    write_series(tmp_path / "DICOM" / "b", right_handed(1, 1), 2)  # within the series itself
    write_series(tmp_path / "DICOM" / "a", right_handed(2, 3), 1, "localizer")
    for name in ("README.txt", ".DS_Store"):
        (tmp_path / name).write_text("no image")
    found = read_volume(tmp_path)
    assert_same(found, right_handed())
    assert "Of 3 DICOM series" in found.notes[0]


def test_several_series_are_listed_and_one_can_be_chosen(tmp_path):
    write_series(tmp_path, right_handed(), 3)
    write_series(tmp_path, right_handed(1), 12, "T2 for Mr Quillfeather")
    with pytest.raises(
        InputError, match=r"3 \(CT T1 MPRAGE 6x7x10\); 12 \(CT 6x7x10\). Choose one with --series"
    ):
        read_volume(tmp_path)
    assert_same(read_volume(tmp_path, "12"), right_handed(1))


def test_nothing_of_the_patient_reaches_an_output_or_a_message(tmp_path, t1, capfd):
    write_series(tmp_path / "scan", t1.binned(2.5), 1, modality="MR")
    assert main(["fit", str(tmp_path / "scan"), "--out", str(tmp_path / "out")]) == 0
    written = (
        b"".join([path.read_bytes() for path in (tmp_path / "out").iterdir()])
        + "".join(capfd.readouterr()).encode()
    )
    assert b"Intracranial" in written
    assert not [word for word in (*PRIVATE.values(), "Quillfeather", "20190826") if word.encode() in written]
    assert str(tmp_path / "scan").encode() not in written
