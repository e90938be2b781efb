"""The values of DICOM frames, decompressed and rescaled."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import pixel_array

from ....geometry.vectors import Array
from .frames import Frame, value_in

_FORMAT = ("Rows", "Columns", "BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation")
_MOST_TOGETHER = 64  # files that are decoded in one call, which costs more than a slice does


def pixels_of(frames: Sequence[Frame]) -> Iterator[tuple[int, Array]]:
    """Each frame's place in the list, and its rescaled values."""
    places, alike = defaultdict(list), defaultdict(list)
    for place, frame in enumerate(frames):
        if frame.path not in places:
            alike[_syntax(frame.file), *(value_in(frame.file, name) for name in _FORMAT)].append(frame)
        places[frame.path].append(place)
    for firsts in alike.values():
        for start in range(0, len(firsts), _MOST_TOGETHER):
            batch = firsts[start : start + _MOST_TOGETHER]
            for first, stored in zip(batch, _stored_values([one.file for one in batch]), strict=True):
                for place in places[first.path]:
                    yield place, _rescaled(stored[frames[place].index], frames[place])


def have_same_pixels(one: Frame, other: Frame) -> bool:
    (_, first), (_, second) = pixels_of([one, other])
    return np.array_equal(first, second)


def _rescaled(stored: Array, frame: Frame) -> Array:
    """As 16-bit whole numbers where those hold them, as in most CTs, and otherwise as floats."""
    slope, intercept = frame.number("RescaleSlope") or 1, frame.number("RescaleIntercept")
    is_negative = frame.text("PhotometricInterpretation") == "MONOCHROME1"  # which Slicer inverts too
    if slope == 1 and intercept.is_integer() and stored.dtype.kind in "iu" and not is_negative:
        ends = intercept, int(stored.min()) + intercept, int(stored.max()) + intercept
        if max(map(abs, ends)) <= np.iinfo(np.int16).max:
            return stored.astype(np.int16) + np.int16(intercept)
    values = stored.astype(np.float32)
    if is_negative:
        is_signed = frame.number("PixelRepresentation")
        values = np.float32(-1 if is_signed else 2 ** frame.number("BitsStored") - 1) - values
    values *= slope
    values += intercept
    return values


def _syntax(file: Dataset) -> uid.UID:
    is_little_endian = file.original_encoding[1]
    unstated = uid.ImplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian
    return file.file_meta.get("TransferSyntaxUID") or unstated


def _stored_values(files: list[Dataset]) -> list[Array]:
    """Each file's (frames, rows, columns), by way of one bare image that has no rescaling and no names."""
    counts = [int(value_in(file, "NumberOfFrames") or 1) for file in files]
    bare = Dataset({files[0][name].tag: files[0][name] for name in _FORMAT if name in files[0]})
    bare.SamplesPerPixel, bare.PhotometricInterpretation, bare.NumberOfFrames = 1, "MONOCHROME2", sum(counts)
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = _syntax(files[0])
    contents = zip(map(_pixel_data, files), counts, strict=True)
    if _syntax(files[0]).is_encapsulated:
        packed = [
            frame for data, count in contents for frame in generate_frames(data, number_of_frames=count)
        ]
        bare.PixelData = encapsulate(packed, has_bot=False)
        values = _decompressed(bare)
    else:
        bits = bare.Rows * bare.Columns * bare.BitsAllocated
        bare.PixelData = b"".join(
            data[: -(-count * bits // 8)] for data, count in contents
        )  # less any padding
        values = pixel_array(bare)
    return np.split(values.reshape(sum(counts), bare.Rows, bare.Columns), np.cumsum(counts)[:-1])


def _pixel_data(file: Dataset) -> bytes:
    """Read from the disk, and not kept with the header."""
    unread = file.get_item("PixelData", keep_deferred=True)
    data = file.PixelData
    file["PixelData"] = unread
    return data


def _decompressed(bare: Dataset) -> Array:
    """By GDCM, since pydicom needs packages that Slicer lacks for lossless JPEG and JPEG-LS."""
    bare.SOPClassUID, bare.SOPInstanceUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage, "2.25.1"
    with tempfile.TemporaryDirectory() as folder:
        bare.save_as(Path(folder, "pixels.dcm"), enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(Path(folder, "pixels.dcm"), imageIO="GDCMImageIO"))
