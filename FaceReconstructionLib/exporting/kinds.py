"""The kinds of export, and what each needs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..errors import InputError
from ..imaging.scan import Modality
from ..io.volumes.files import is_dicom
from ..lists import names_in
from ..optional import require
from ..threads import together
from . import bem, electrodes, nifti, pseudo_ct, tissues
from .head import Head

DICOM_FILE = "segmentation.dcm"
_SLOWEST_FIRST = ("dicom", "tissues", "mne", "pseudo-ct", "electrodes", "nifti")


@dataclass(frozen=True)
class Kind:
    name: str
    write: Callable[[Path, Head], None]
    files: tuple[str, ...]
    packages: tuple[str, ...] = ()
    needs_scan: bool = False
    if_ct: str = ""  # why a CT cannot give it

    def check_scan(self, source: Path | None, series: str | None) -> None:
        """`source` is None for a scan that is only in memory."""
        if self.name != "dicom":
            return
        if source is None or not is_dicom(source):
            raise InputError(
                "A DICOM Segmentation refers to the series that was fitted, and this scan is not DICOM."
            )
        from .dicom import source_frames

        source_frames(source, series)

    def check_modality(self, modality: str) -> None:
        if self.if_ct and modality == Modality.CT:
            raise InputError(self.if_ct)


def _write_dicom(folder: Path, head: Head) -> None:
    from .dicom import write_dicom  # only now, since pydicom takes a while to load

    write_dicom(folder / DICOM_FILE, head)


KINDS = {
    kind.name: kind
    for kind in (
        Kind(
            "nifti",
            nifti.write_labels,
            (nifti.LABELS_FILE, nifti.NAMES_FILE, nifti.STATUS_FILE),
            ("nibabel",),
        ),
        Kind(
            "tissues",
            tissues.write_tissues,
            (tissues.FILE, tissues.NAMES_FILE, nifti.STATUS_FILE),
            ("nibabel",),
            needs_scan=True,
            if_ct="A CT does not tell the brain's tissues apart. Export nifti for its labels, or fit an MR.",
        ),
        Kind(
            "pseudo-ct",
            pseudo_ct.write_pseudo_ct,
            (pseudo_ct.FILE, pseudo_ct.SIDECAR_FILE, nifti.STATUS_FILE),
            ("nibabel",),
            needs_scan=True,
            if_ct="This scan is a real CT, so it needs no pseudo-CT.",
        ),
        Kind("mne", bem.write_subject, bem.FILES, ("nibabel", "mne"), needs_scan=True),
        Kind(
            "electrodes",
            electrodes.write_electrodes,
            (electrodes.TABLE_FILE, electrodes.FRAME_FILE, electrodes.POINTS_FILE),
        ),
        Kind("dicom", _write_dicom, (DICOM_FILE,), ("highdicom",), needs_scan=True),
    )
}


def kind_names(wanted: str | Iterable[str]) -> list[str]:
    """From a list, or from text with commas, in any letter case. Each comes once."""
    names = names_in(wanted if isinstance(wanted, str) else ",".join(wanted))
    return list(dict.fromkeys(name.lower().replace("_", "-") for name in names))


def ready_kinds(wanted: str | Iterable[str]) -> list[Kind]:
    """These kinds, once it is known that they exist and that their packages load."""
    names = kind_names(wanted)
    unknown = [name for name in names if name not in KINDS]
    if "bids" in unknown:
        raise InputError("Only batch writes a BIDS derivative, from a BIDS tree.")
    if unknown:
        raise InputError(f"There is no export called {unknown[0]!r}. The kinds are {', '.join(KINDS)}.")
    for name in names:
        for package in KINDS[name].packages:
            require(package)
    return [KINDS[name] for name in names]


def write_kinds(folder: Path, head: Head, kinds: Sequence[Kind]) -> None:
    """Side by side, the slowest first."""
    writers = [kind.write for kind in sorted(kinds, key=lambda kind: _SLOWEST_FIRST.index(kind.name))]
    if nifti.STATUS_FILE in files_of(kinds):
        writers.append(nifti.write_status)
    together(*(partial(write, folder, head) for write in writers))


def files_of(kinds: Sequence[Kind]) -> list[str]:
    return [name for kind in kinds for name in kind.files]
