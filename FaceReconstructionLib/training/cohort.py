"""Folders of scans, and which of them are kept out of training."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..errors import InputError
from ..geometry.volume import Volume
from ..imaging.scan import Modality, modality_of
from ..io.digests import digest
from ..io.subject_folder import files_by_subject
from ..io.volumes.files import VOLUME_SUFFIXES, read_volume

FOLDS = 5
HELD_OUT_FOLD = 0
# Of the starter model's held-out fifth. Alterations of them set rules of the fit, so they prove nothing.
USED_IN_TUNING = frozenset({"IXI051", "IXI067"})


@dataclass(frozen=True)
class CohortScan:
    name: str
    path: Path
    modality: Modality

    @property
    def fold(self) -> int:
        return fold_of(self.name)

    @property
    def is_held_out(self) -> bool:
        """From training and from tuning."""
        return self.fold == HELD_OUT_FOLD and self.name not in USED_IN_TUNING

    def read(self) -> Volume:
        volume = read_volume(self.path)
        if modality_of(volume) is not self.modality:
            raise InputError(
                f"{self.path} is in the {self.modality} cohort, but has the values of {modality_of(volume)}."
            )
        return volume

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.path)

    @property
    def key(self) -> str:
        return f"{self.modality}-{self.name}-{self.fingerprint[:12]}"


def fold_of(name: str) -> int:
    """Fixed by the name alone, so that adding subjects never moves another across the split."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:4], "big") % FOLDS


def find_subjects(folder: Path, modality: Modality) -> list[CohortScan]:
    """One subject for each volume file, and for each folder, which is taken as a DICOM series."""
    subjects = files_by_subject(folder, VOLUME_SUFFIXES, folders_too=True)
    if not subjects:
        raise InputError(f"{folder} holds no scans (NRRD, NIfTI, MetaImage or DICOM folders).")
    return [CohortScan(name, path, modality) for name, path in subjects.items()]
