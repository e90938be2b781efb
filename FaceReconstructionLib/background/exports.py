"""The job that exports a fit from a scene, which has no result folder to work from."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError, naming
from ..exporting.bem import bem_surfaces
from ..exporting.electrodes import electrodes_of
from ..exporting.head import Head
from ..exporting.kinds import ready_kinds
from ..exporting.pseudo_ct import pseudo_ct_of
from ..exporting.tissues import NAMES, tissues_of
from ..geometry.landmarks import Landmarks
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..io.output import claimed
from ..io.volumes.files import read_volume
from ..io.volumes.segmentations import Segment, Segmentation
from ..models.head.model import HeadModel
from ..progress import Progress, portion
from ..segmentation.segments import Segments
from ..workflows.export import add_exports, check_same_head, head_of
from ..workflows.results.fit_outputs import FitOutputs
from ..workflows.results.summary import load_model

_ONLY_FILES = ("nifti", "dicom")


@dataclass(frozen=True)
class Named:
    """A segment, as far as an export needs it."""

    name: str
    colour: tuple[int, ...]
    value: int


@dataclass(frozen=True, eq=False)
class ExportJob:
    """With a `folder`, the fit is saved there with the files of these kinds."""

    fitted: FitOutputs
    scan: Volume
    kinds: tuple[str, ...]
    model: str | None
    folder: str | None = None
    dicom: str | None = None  # a file of the scan's series
    ours: tuple[Named, ...] = ()  # the fit's segments, as the user has named them
    added: tuple[Named, ...] = ()  # the user's own, with their values in `added_labels`
    added_labels: Volume | None = None

    @dataclass(frozen=True, eq=False)
    class Answer:
        tissues: Volume | None
        tissue_names: tuple[Named, ...]
        pseudo_ct: Volume | None
        surfaces: dict[str, Surface]
        electrodes: Landmarks | None
        thicknesses: tuple[Array, ...]  # of scalp and of bone, under each electrode
        guesses: Volume | None  # for the two volumes: 1 where they are inferred, and 2 where removed
        caveat: str

    def run(self, progress: Progress) -> Answer:
        kinds, model = ready_kinds(self.kinds), load_model(self.model)
        names, source = [kind.name for kind in kinds], Path(self.dicom) if self.dicom else None
        if not kinds:
            raise InputError("Choose at least one kind to export.")
        for kind in kinds:
            if self.folder is None and kind.name in _ONLY_FILES:
                raise InputError(f"Exporting {kind.name} needs a folder to write in.")
            kind.check_modality(self.fitted.details.get("modality", ""))
            kind.check_scan(source, None)
        head = self._head(model, source)
        if "dicom" in names and source is not None:
            with naming("The DICOM series"):  # the volume may have been moved since it was loaded
                check_same_head(
                    head, replace(read_volume(source), modality=self.fitted.details.get("modality"))
                )

        progress(0.1, "Exporting")
        found = head.once(electrodes_of) if "electrodes" in names else None
        tissues = head.once(tissues_of) if "tissues" in names else None
        pseudo_ct = head.once(pseudo_ct_of) if "pseudo-ct" in names else None
        surfaces = head.once(bem_surfaces) if "mne" in names else {}
        if self.folder is not None:
            progress(0.5, "Writing the results")
            with claimed(Path(self.folder)):
                self.fitted.save(self.folder, self.scan, model)
                add_exports(Path(self.folder), head, kinds, portion(progress, 0.7, 1.0))
        return self.Answer(
            tissues,
            tuple(Named(*named, int(value)) for value, named in NAMES.items()),
            pseudo_ct,
            surfaces,
            found.points if found else None,
            (found.scalp, found.bone) if found else (),
            head.status if (tissues or pseudo_ct) and head.status.voxels.any() else None,
            head.caveat,
        )

    def _head(self, model: HeadModel, source: Path | None) -> Head:
        fitted, labels, names = self.fitted, self.fitted.segmentation, {one.value: one for one in self.ours}
        segments = [
            replace(one, name=names[one.value].name, colour=names[one.value].colour)
            if one.value in names
            else one
            for one in Segments.of_labels(labels)
        ]
        segments += [Segment("", one.name, one.colour, one.value, layer=1) for one in self.added]
        layers = (
            (labels,) if self.added_labels is None else (labels, self.added_labels.resampled_like(labels))
        )
        head = head_of(fitted, model, self.scan, source)
        return replace(head, segmentation=Segmentation(layers, tuple(segments)))
