"""DICOM folders as scanners export them: nested, with localisers, and with several series."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...errors import InputError
from ...geometry.volume import Volume
from ..frames import LPS_FLIP
from .headers import check_size, image_header, known_modality, volume_of

_UID, _NUMBER, _DESCRIPTION, _MODALITY = "0020|000e", "0020|0011", "0008|103e", "0008|0060"
_IMAGE_TYPE, _ECHO, _NAME, _ID = "0008|0008", "0018|0086", "0010|0010", "0010|0020"
_FEWEST_SLICES = 8  # of a series that is chosen unasked


@dataclass
class _Series:
    first: sitk.ImageFileReader
    files: list[Path] = field(default_factory=list)
    origins: list[tuple[float, ...]] = field(default_factory=list)

    @property
    def size(self) -> tuple[int, ...]:
        columns, rows, frames = self.first.GetSize()[:3]
        return columns, rows, frames * len(self.files)

    @property
    def is_scan(self) -> bool:
        is_grey = self.first.GetNumberOfComponents() == 1
        return is_grey and self.size[2] >= _FEWEST_SLICES and "LOCALIZER" not in _tag(self.first, _IMAGE_TYPE)

    def summary(self) -> str:
        """Staff type the description, so one with a name, an id or a date in it is withheld."""
        text = re.sub(r"[^ -~]", "?", _tag(self.first, _DESCRIPTION))
        private = re.findall(r"\w\w+", f"{_tag(self.first, _NAME)} {_tag(self.first, _ID)}".lower())
        is_safe = not any(word in text.lower() for word in private) and not re.search(
            r"\d{4}|\d+[./-]\d+[./-]\d", text
        )
        return " ".join(
            filter(None, [_tag(self.first, _MODALITY), text * is_safe, "x".join(map(str, self.size))])
        )


def read_dicom(source: Path, wanted: str | None = None) -> Volume:
    """A folder, or one file of a series, which stands for the others beside it."""
    found = _series_in(source)
    if not found:
        raise InputError(f"{source} holds no DICOM images, and is not a NRRD, NIfTI or MetaImage file.")
    scans = {label: one for label, one in found.items() if one.is_scan}
    scans = scans or {label: one for label, one in found.items() if len(found) == 1}
    if (wanted is None and len(scans) != 1) or (wanted is not None and str(wanted) not in found):
        listed = "; ".join(f"{label} ({one.summary()})" for label, one in found.items())
        raise InputError(
            f"{source} holds these DICOM series: {listed}. Choose one with --series, "
            f"as in --series {next(iter(scans or found))}."
        )
    label = next(iter(scans)) if wanted is None else str(wanted)
    note = f"Of {len(found)} DICOM series, {label} was used: the others are localisers or too thin."
    volume = replace(
        _stacked(source, found[label]), modality=known_modality(_tag(found[label].first, _MODALITY))
    )
    return replace(volume, notes=(note,)) if wanted is None and len(found) > 1 else volume


def _tag(header: sitk.ImageFileReader, key: str) -> str:
    return header.GetMetaData(key).strip() if header.HasMetaDataKey(key) else ""


def _series_in(source: Path) -> dict[str, _Series]:
    """By series number, as 4-1 and 4-2 where one number has several stacks."""
    only = None if source.is_dir() else _tag(image_header(source, "GDCMImageIO"), _UID)
    stacks: dict[tuple[object, ...], _Series] = {}
    for path in sorted(source.rglob("*") if source.is_dir() else source.parent.iterdir()):
        if path.is_file() and not path.name.startswith("."):
            with suppress(RuntimeError):  # a report, a viewer or the DICOMDIR
                header = image_header(path, "GDCMImageIO")
                if only in (None, _tag(header, _UID)):
                    key = (
                        _tag(header, _UID),
                        _tag(header, _ECHO),
                        header.GetSize(),
                        header.GetSize()[2] > 1 and path,
                    )
                    stack = _stack_for(stacks, key, header)
                    stack.files.append(path)
                    stack.origins.append(header.GetOrigin())
    numbers = [re.sub(r"\D", "", _tag(one.first, _NUMBER)) or "0" for one in stacks.values()]
    labels = [
        n + (f"-{numbers[:at].count(n) + 1}" if numbers.count(n) > 1 else "") for at, n in enumerate(numbers)
    ]
    return dict(
        sorted(zip(labels, stacks.values(), strict=True), key=lambda pair: [*map(int, pair[0].split("-"))])
    )


def _stack_for(
    stacks: dict[tuple[object, ...], _Series], key: tuple[object, ...], header: sitk.ImageFileReader
) -> _Series:
    """Some scanners put a localiser, which lies in another plane, into the series itself."""
    while key in stacks and not np.allclose(
        stacks[key].first.GetDirection(), header.GetDirection(), atol=0.01
    ):
        key = (*key, None)
    return stacks.setdefault(key, _Series(header))


def _stacked(source: Path, series: _Series) -> Volume:
    check_size(source, series.size, series.first.GetNumberOfComponents())
    if len(series.files) == 1:
        return volume_of(series.first.Execute())
    origins = np.array(series.origins)
    order = np.argsort(origins @ series.first.GetDirection()[2::3])
    steps = np.diff(origins[order], axis=0)
    step = steps.mean(axis=0)
    if not step.any() or np.abs(steps - step).max() > 0.2 * np.linalg.norm(step):
        raise InputError(
            f"The slices in {source} are unevenly spaced: some are missing, damaged or repeated."
        )
    # As floats, since each slice may have its own rescaling.
    files = [str(series.files[index]) for index in order]
    volume = volume_of(sitk.ReadImage(files, sitk.sitkFloat32, imageIO="GDCMImageIO"))
    # ITK stacks slices along their normal, which shears the head if the gantry was tilted.
    volume.affine[:3, 0] = step * LPS_FLIP
    return volume
