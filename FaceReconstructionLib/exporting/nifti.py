"""NIfTI on exactly the input's grid: the labels, and the writer that the other volumes share."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..geometry.meshing.tags import DEFACED
from ..geometry.volume import Volume
from ..io.tables.spreadsheets import write_table
from ..io.volumes.nifti import REVERSED_AXES
from ..optional import require
from .head import Head

LABELS_FILE, NAMES_FILE, STATUS_FILE = "segmentation.nii.gz", "segmentation.tsv", "inferred.nii.gz"
_SCANNER, _MILLIMETRES = 1, 2


def write_labels(folder: Path, head: Head) -> None:
    labels, segments = head.named
    write_nifti(folder / LABELS_FILE, labels, "Labels, named in segmentation.tsv")
    write_names(folder / NAMES_FILE, ((one.value, one.name, one.colour) for one in segments))


def write_names(path: Path, labels: Iterable[tuple[int, str, tuple[int, ...]]]) -> None:
    """As BIDS names the values of a segmentation."""
    rows = [(value, " ".join(name.split()), f"#{bytes(colour).hex()}") for value, name, colour in labels]
    write_table(path, [("index", "name", "color"), *rows], separator="\t")


def write_status(folder: Path, head: Head) -> None:
    """Beside any volume of a head that is partly a guess."""
    if head.status.voxels.any():
        write_nifti(folder / STATUS_FILE, head.status, "0 seen, 1 inferred, 2 removed")


def write_nifti(path: Path, volume: Volume, description: str, is_labels: bool = True) -> None:
    """With the qform and sform that the volume was read with, or else both from its matrix."""
    image = require("nibabel").Nifti1Image(volume.voxels.T, None)
    header, forms, affine = image.header, volume.forms, volume.affine[:, REVERSED_AXES]
    if forms is None:
        header.set_qform(affine, _SCANNER)
        header.set_sform(affine, _SCANNER)
        header["xyzt_units"] = _MILLIMETRES
    else:
        header.set_zooms(np.abs(forms.steps))
        header.set_qform(forms.qform, forms.qform_code)
        header.set_sform(forms.sform, forms.sform_code)
        header["xyzt_units"] = forms.units or _MILLIMETRES  # as it was taken
    header["descrip"] = f"{DEFACED} {description}" if volume.defaced else description
    if is_labels:
        header.set_intent("label")
    image.to_filename(path)
