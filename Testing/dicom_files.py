"""DICOM series as scanners write them, for a patient who does not exist."""

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

PRIVATE = {"PatientName": "Quillfeather^Zebedee", "PatientID": "ZQ7731904", "PatientBirthDate": "19310417"}


def write_series(
    folder, volume, number, description="T1 MPRAGE", series_uid=None, rescale=False, modality="CT", **tags
):
    """The slices' names are in no order. With `rescale`, each has its own slope."""
    folder.mkdir(parents=True, exist_ok=True)
    series_uid, lps = (
        series_uid or f"1.2.826.0.1.3680043.8.498.{number}",
        volume.affine[:3] * [[-1], [-1], [1]],
    )
    spacing = np.linalg.norm(lps[:, :3], axis=0)
    for index, voxels in enumerate(volume.voxels):
        image, slope = Dataset(), 0.5 ** (index % 2 * rescale)
        image.update(PRIVATE | tags)
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        image.SOPClassUID, image.SOPInstanceUID = uid.CTImageStorage, uid.generate_uid()
        image.SeriesInstanceUID, image.SeriesNumber, image.SeriesDescription = series_uid, number, description
        image.Modality, image.StudyDate = modality, "20190826"
        image.ImagePositionPatient = (lps @ [index, 0, 0, 1]).round(5).tolist()
        image.ImageOrientationPatient = (lps[:, [2, 1]] / spacing[[2, 1]]).T.ravel().round(8).tolist()
        image.PixelSpacing = spacing[1:].round(8).tolist()
        image.RescaleSlope, image.RescaleIntercept = slope, 0
        image.set_pixel_data(np.rint(voxels / slope).astype(np.int16), "MONOCHROME2", 16)
        image.save_as(folder / image.SOPInstanceUID[-12:], enforce_file_format=True)


def write_enhanced(path, volume):
    """A CT as one file of many frames."""

    def item(**tags):
        made = Dataset()
        made.update(tags)
        return [made]

    lps = volume.affine[:3] * [[-1], [-1], [1]]
    spacing = np.linalg.norm(lps[:, :3], axis=0)
    axes = (lps[:, [2, 1]] / spacing[[2, 1]]).T.ravel().round(8).tolist()
    (image,) = item(**PRIVATE, Modality="CT", SeriesNumber=1, SeriesInstanceUID=uid.generate_uid())
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    image.SOPClassUID = uid.EnhancedCTImageStorage
    image.SharedFunctionalGroupsSequence = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=axes),
        PixelMeasuresSequence=item(PixelSpacing=spacing[1:].round(8).tolist()),
        PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-1024),
    )
    corners = [(lps @ [index, 0, 0, 1]).round(5).tolist() for index in range(len(volume.voxels))]
    image.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=item(ImagePositionPatient=corner))[0] for corner in corners
    ]
    image.set_pixel_data(np.maximum(volume.voxels + 1024, 0).astype(np.uint16), "MONOCHROME2", 16)
    image.save_as(path, enforce_file_format=True)
