"""DICOM in the forms that scanners and archives export. Each gives the same volume as a clean series."""

import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_files import PRIVATE
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset, FileMetaDataset, uid

from FaceReconstructionLib import InputError
from FaceReconstructionLib.io.volumes.files import read_volume

ACROSS, DOWN = np.array([0.8, 0.6, 0]), np.array([0.0, 0, -1])
NORMAL, CORNER, SPACING = np.cross(ACROSS, DOWN), np.array([-20.0, 10, 30]), (1.5, 2.0)
EVEN = np.arange(12) * 2.5
SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"


def truth(lps):
    """Linear, so that it survives interpolation, and different along each axis."""
    return lps @ [3.0, 5, 7]


def image(height, tilt=0.0, shift=0.0, add=0, slope=0.125, intercept=-100, **tags):
    """One slice: its tags by their classic names, and its stored values."""
    position = CORNER + height * (NORMAL + tilt * DOWN) + shift * ACROSS
    rows, columns = np.indices((7, 6))[..., None]
    values = truth(position + rows * SPACING[0] * DOWN + columns * SPACING[1] * ACROSS) + add
    return {
        "ImagePositionPatient": position.round(4).tolist(),
        "ImageOrientationPatient": [*ACROSS, *DOWN],
        "PixelSpacing": list(SPACING),
        "RescaleSlope": slope,
        "RescaleIntercept": intercept,
        **tags,
    }, np.rint((values - intercept) / slope).astype(np.int16)


def dataset(tags):
    made = Dataset()
    made.update({name: value for name, value in tags.items() if value is not None})
    return made


def save(folder, tags, pixels, syntax=uid.ExplicitVRLittleEndian):
    usual = {"SOPClassUID": uid.CTImageStorage, "Modality": "CT", "SeriesNumber": 7}
    file = dataset({**PRIVATE, **usual, "SeriesInstanceUID": f"2.25.{tags.get('SeriesNumber', 7)}", **tags})
    file.file_meta = FileMetaDataset()
    file.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    file.set_pixel_data(pixels, "MONOCHROME2", 16)
    if syntax.is_encapsulated:
        file.compress(syntax)
    else:
        file.file_meta.TransferSyntaxUID = syntax
    file.save_as(folder / f"Quillfeather{len(list(folder.iterdir())):03}.img", enforce_file_format=True)


def classic(folder, images, syntax=uid.ExplicitVRLittleEndian):
    for tags, pixels in images:
        save(folder, tags, pixels, syntax)


def enhanced(folder, images, syntax=uid.ExplicitVRLittleEndian):
    def groups(tags, **names):
        own = {group: {name: tags.get(name) for name in kept.split()} for group, kept in names.items()}
        return dataset({f"{group}Sequence": [dataset(values)] for group, values in own.items()})

    def frame(tags):
        renamed = {"ImageType": "FrameType", "EchoTime": "EffectiveEchoTime"}
        renamed["AcquisitionNumber"] = "FrameAcquisitionNumber"
        return groups(
            {renamed.get(name, name): value for name, value in tags.items()},
            PlanePosition="ImagePositionPatient",
            PixelValueTransformation="RescaleSlope RescaleIntercept",
            MREcho="EffectiveEchoTime",
            MRImageFrameType="FrameType",
            FrameContent="FrameAcquisitionNumber",
        )

    shared = groups(images[0][0], PlaneOrientation="ImageOrientationPatient", PixelMeasures="PixelSpacing")
    tags = {
        "SOPClassUID": uid.EnhancedCTImageStorage,
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": [frame(tags) for tags, _ in images],
    }
    save(folder, tags, np.stack([pixels for _, pixels in images]), syntax)


both_ways = pytest.mark.parametrize("write", [classic, enhanced])


def assert_true(volume, slices=12, add=0, where=...):
    assert volume.voxels.shape == (slices, 7, 6)
    expected = truth(volume.positions() * [-1, -1, 1]) + add
    assert volume.voxels[where] == pytest.approx(expected[where], abs=0.13)


@given(st.integers(0, 999), st.sampled_from([classic, enhanced]), st.sampled_from([0, 0.4]))
def test_frames_in_any_order_at_a_tilt_and_each_with_its_own_rescaling(tmp_path_factory, seed, write, tilt):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("scan")
    rescalings = [
        {"slope": random.choice([0.125, 0.25]), "intercept": random.integers(-999, 0)} for _ in EVEN
    ]
    write(
        folder, [image(at, tilt, **own) for at, own in zip(random.permutation(EVEN), rescalings, strict=True)]
    )
    for source in (folder, next(folder.iterdir())):
        found = read_volume(source)
        assert_true(found)
        assert (found.notes, found.modality) == ((), "CT")


@both_ways
@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless]
)
def test_transfer_syntaxes_keep_each_frames_rescaling(tmp_path, write, syntax):
    write(tmp_path, [image(at, intercept=-40 * index) for index, at in enumerate(EVEN)], syntax)
    assert_true(read_volume(tmp_path))


@pytest.mark.parametrize("kind", ["jpeg_ls_lossless", "jp2klossless", "RLE", "bigendian", "implicit", "jpeg"])
def test_compressed_and_old_files_are_read_with_what_slicer_bundles(tmp_path, kind):
    plain, source = pydicom.dcmread(SAMPLES / "MR_small.dcm").pixel_array, SAMPLES / f"MR_small_{kind}.dcm"
    if kind == "jpeg":  # lossless JPEG, which most archives use
        source = tmp_path / "made.dcm"
        sitk.WriteImage(sitk.GetImageFromArray(plain), source, True, compressor="JPEG")
        assert pydicom.dcmread(source).file_meta.TransferSyntaxUID == uid.JPEGLosslessSV1
    (tmp_path / "scan").mkdir()
    for index in range(4):
        file = pydicom.dcmread(source)
        file.update(image(index, slope=2, intercept=index)[0])
        if kind == "implicit":  # as the oldest archives keep them
            file.preamble, file.file_meta = None, FileMetaDataset()
        file.save_as(tmp_path / "scan" / str(index))
    assert np.array_equal(read_volume(tmp_path / "scan").voxels, 2 * plain + np.arange(4)[:, None, None])


def test_positions_rounded_to_a_tenth_leave_the_slices_as_they_are(tmp_path):
    images = [image(at, tilt=0.27) for at in np.arange(40) * 0.625]
    for tags, _ in images:
        tags["ImagePositionPatient"] = np.round(tags["ImagePositionPatient"], 1).tolist()
    classic(tmp_path, images)
    found = read_volume(tmp_path)
    assert np.array_equal(found.voxels, [pixels / 8 - 100 for _, pixels in images]) and not found.notes
    assert found.affine[:3, 0] * [-1, -1, 1] == pytest.approx(0.625 * (NORMAL + 0.27 * DOWN), abs=0.003)


def test_a_negative_is_inverted(tmp_path):
    classic(tmp_path, [(tags, ~pixels) for tags, pixels in map(image, EVEN)])
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes().replace(b"MONOCHROME2", b"MONOCHROME1"))
    assert_true(read_volume(tmp_path))


def test_a_multi_frame_file_with_one_position_steps_by_its_spacing_or_else_its_thickness(tmp_path):
    pixels = np.stack([image(at)[1] for at in EVEN])
    for name, tags in {
        "spacing": {"SpacingBetweenSlices": 2.5, "SliceThickness": 4},
        "thickness": {"SliceThickness": 2.5},
        "neither": {},
    }.items():
        (tmp_path / name).mkdir()
        save(tmp_path / name, image(0, **tags)[0], pixels)
    assert_true(read_volume(tmp_path / "spacing"))
    assert_true(read_volume(tmp_path / "thickness"))
    assert "thickness was taken" in read_volume(tmp_path / "thickness").notes[0]
    with pytest.raises(InputError, match="spacing"):
        read_volume(tmp_path / "neither")


@both_ways
@pytest.mark.parametrize("tilt", [0, 0.3])
@pytest.mark.parametrize(
    ("steps", "slices"),
    [([2.5] * 6 + [5] * 5, 17), ([5] * 5 + [2.5] * 6, 17), ([4] * 6 + [4.5] + [5] * 5, 14)],
    ids=["fine base", "fine top", "4 and 5 mm"],
)
def test_two_slice_spacings_are_resampled_to_the_finer(tmp_path, write, tilt, steps, slices):
    write(tmp_path, [image(at, tilt) for at in np.cumsum([0, *steps])])
    found = read_volume(tmp_path)
    assert_true(found, slices)
    assert f"resampled to an even {min(steps):g} mm" in found.notes[0]


def test_slabs_that_overlap_and_are_shifted_make_one_volume(tmp_path):
    base = [image(at, AcquisitionNumber=1) for at in EVEN]
    vault = [image(at, shift=2, AcquisitionNumber=2) for at in range(26, 57, 5)]
    classic(tmp_path, base + vault)
    assert_true(read_volume(tmp_path), 23, where=np.s_[..., 1:])


@both_ways
@pytest.mark.parametrize("missing", [[1], [5], [10], [4, 5, 6], [4, 6]])
def test_a_real_gap_is_refused_with_its_place(tmp_path, write, missing):
    write(tmp_path, [image(at, SliceThickness=2.5) for at in np.delete(np.arange(20) * 2.5, missing)])
    y = (CORNER + 2.5 * (missing[0] - 1) * NORMAL)[1]
    with pytest.raises(
        InputError, match=rf"missing.* slice {missing[0]} of \d+ \(at y = {y:.1f} mm"
    ) as raised:
        read_volume(tmp_path)
    assert "Quillfeather" not in str(raised.value)


def test_a_gap_among_the_coarser_slices_is_refused(tmp_path):
    classic(tmp_path, [image(at) for at in np.cumsum([0] + [2.5] * 6 + [5] * 5 + [10] + [5] * 5)])
    with pytest.raises(InputError, match="gap of 10 mm"):
        read_volume(tmp_path)


@pytest.mark.parametrize("again", [[5], range(12)], ids=["a slice", "all"])
@pytest.mark.parametrize("same_identifiers", [True, False])
def test_what_was_exported_twice_counts_once(tmp_path, again, same_identifiers):
    classic(tmp_path, [image(at) for at in EVEN])
    files = sorted(tmp_path.iterdir())
    for index in again:
        if same_identifiers:
            shutil.copy(files[index], tmp_path / f"copy {index}")
        else:
            classic(tmp_path, [image(EVEN[index])])
    found = read_volume(tmp_path)
    assert_true(found)
    assert not found.notes


@both_ways
@pytest.mark.parametrize("part", ["P", "PHASE", "R", "IMAGINARY"])
def test_the_magnitude_is_taken_from_among_its_parts(tmp_path, write, part):
    kinds = {500: ["ORIGINAL", "PRIMARY", part, "ND"], 0: ["ORIGINAL", "PRIMARY", "M", "ND"]}
    write(tmp_path, [image(at, add=add, ImageType=kind) for at in EVEN for add, kind in kinds.items()])
    assert_true(read_volume(tmp_path))
    assert_true(read_volume(tmp_path, 7))
    assert_true(read_volume(tmp_path, "7-1"), add=500)


@both_ways
@pytest.mark.parametrize(
    ("tag", "word", "offset"),
    [("EchoTime", "echo time", 0), ("AcquisitionNumber", "acquisition", 0.7), ("InstanceNumber", "pass", 0)],
)
def test_two_images_of_the_same_ground_are_offered(tmp_path, write, tag, word, offset):
    write(tmp_path, [image(at + offset * n, add=100 * n, **{tag: n}) for at in EVEN for n in (1, 2)])
    with pytest.raises(InputError, match=rf"7-1 \(CT {word} 1 6x7x12\); 7-2 \(CT {word} 2 6x7x12\). Choose"):
        read_volume(tmp_path)
    assert_true(read_volume(tmp_path, "7-2"), add=200)


@pytest.mark.parametrize("numbers", [np.arange(12) // 4, np.arange(12) % 2], ids=["rotations", "interleaved"])
def test_acquisitions_that_make_one_image_stay_one(tmp_path, numbers):
    classic(tmp_path, [image(at, AcquisitionNumber=int(n)) for at, n in zip(EVEN, numbers, strict=True)])
    assert_true(read_volume(tmp_path))


@pytest.mark.parametrize(
    "tags",
    [
        {"Modality": "RTDOSE", "SOPClassUID": uid.RTDoseStorage},
        {"Modality": "SEG", "SOPClassUID": uid.SegmentationStorage},
        {"SOPClassUID": uid.SecondaryCaptureImageStorage},
        {"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]},
        {"ImagePositionPatient": None, "PixelSpacing": None},
        {"Modality": "PT"},
    ],
)
def test_a_dose_a_segmentation_or_a_screenshot_is_no_rival(tmp_path, tags):
    classic(tmp_path, [image(at, add=50, SeriesNumber=2, **tags) for at in EVEN] + [image(at) for at in EVEN])
    found = read_volume(tmp_path)
    assert_true(found)
    assert "Of 2 DICOM series, 7 was used" in found.notes[0]


def test_a_dose_alone_is_named():
    with pytest.raises(InputError, match="dose, not a scan"):
        read_volume(SAMPLES / "rtdose.dcm")


@pytest.mark.parametrize("kept", [-20, 400])
def test_a_cut_slice_is_refused(tmp_path, kept):
    classic(tmp_path, [image(at) for at in EVEN])
    cut = sorted(tmp_path.iterdir())[5]
    cut.write_bytes(cut.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"truncated|missing"):
        read_volume(tmp_path)


def test_a_value_that_pydicom_dislikes_is_not_quoted(tmp_path, recwarn, caplog):
    classic(tmp_path, [image(at, SeriesInstanceUID="2.25.999999999") for at in EVEN])
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes().replace(b"2.25.999999999", b"Quillfeather.1"))
    assert_true(read_volume(tmp_path))
    assert not recwarn and "Quillfeather" not in caplog.text
