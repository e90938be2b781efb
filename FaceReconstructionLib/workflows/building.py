"""`facerecon build`: a dense surface model from surfaces with landmarks."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..fitting.quality import Quality, Verdict
from ..geometry.procrustes import Pose
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..io.attribute_table import read_attribute_table
from ..io.landmarks import read_landmarks
from ..io.meshes import read_surface, write_ply
from ..io.model_file import MODEL_FILE, write_surface_model
from ..io.output import RESULT_FILE, check_destination, result_folder
from ..io.subject_folder import surface_subjects
from ..io.tables import write_table
from ..models.attributes import Attributes
from ..models.surface_model import SurfaceModel
from ..progress import Progress, portion, silent
from ..registration.correspondence import Specimen, correspond
from ..reports.head_views import front_and_side
from ..reports.page import Page
from ..reports.shaded import BONE
from ..training.dense_model import learn_surface_model
from .results import PathLike, write_summary

_MIN_SUBJECTS = 3
_MODES_SHOWN = 3


@dataclass(frozen=True, eq=False)
class BuildResult:
    model: SurfaceModel
    template: str
    corresponded: dict[str, Surface]  # the whole template on each subject, in that subject's frame
    scores: Array  # (subjects, modes) in SD, in the order of `corresponded`
    attributes: Mapping[str, Attributes]
    verdict: Verdict

    def save(self, out: PathLike) -> None:
        left_over = _subjects_saved_in(Path(out)) - self.corresponded.keys()
        with result_folder(Path(out)) as folder:
            write_surface_model(folder / MODEL_FILE, self.model)
            write_table(folder / "scores.csv", self._score_rows())
            (folder / "corresponded").mkdir()
            for name, surface in self.corresponded.items():
                write_ply(folder / "corresponded" / f"{name}.ply", surface)
            details = {"template": self.template, "explained": self.model.explained.tolist()}
            write_summary(folder, self.verdict, self._page(), subjects=list(self.corresponded), **details)
        for path in Path(out, "corresponded").glob("*.ply"):
            if path.stem in left_over:  # it would pass for a mesh in correspondence with the new ones
                path.unlink()

    def _score_rows(self) -> list[list[str | float | None]]:
        columns = ["sex", "age", "weight_kg", "height_cm"] if self.attributes else []
        rows: list[list[str | float | None]] = [
            ["id", *columns, *(f"mode_{n + 1}" for n in range(self.scores.shape[1]))]
        ]
        for name, scores in zip(self.corresponded, self.scores.round(5).tolist(), strict=True):
            rows.append([name, *astuple(self.attributes.get(name, Attributes()))[: len(columns)], *scores])
        return rows

    def _page(self) -> Page:
        model, page = self.model, Page("A dense surface model", self.verdict)
        counts = f"{model.subject_count} subjects and {model.shape.mode_count} modes"
        page.section("The mean", f"{counts}, in the frame of the template, {self.template}.")
        page.pictures(front_and_side(model.surface(), Pose.identity(), BONE))
        for mode, share in enumerate(model.explained[:_MODES_SHOWN]):
            page.section(f"Mode {mode + 1}", f"{share:.0%} of the variance.")
            ends = {sd: model.surface([0] * mode + [sd]).vertices for sd in (-3, 3)}
            for sd, vertices in ends.items():
                # The other end's vertices, which no triangle uses, give both pictures one scale.
                framed = Surface(np.vstack([vertices, ends[-sd]]), model.triangles)
                views = front_and_side(framed, Pose.identity(), BONE, 300)
                page.pictures({f"{view}, {sd:+} SD": picture for view, picture in views.items()})
        return page


def _subjects_saved_in(folder: Path) -> set[str]:
    try:
        return set(json.loads((folder / RESULT_FILE).read_bytes())["subjects"])
    except (OSError, ValueError, LookupError, TypeError):
        return set()


def build(
    subjects: Sequence[Specimen] | PathLike,
    out: PathLike | None = None,
    *,
    template: str | None = None,
    attributes: PathLike | None = None,
    progress: Progress = silent,
) -> BuildResult:
    """Build Hutton's dense surface model from a folder of meshes with landmarks, or from specimens."""
    table, warnings = read_attribute_table(Path(attributes)) if attributes else ({}, [])
    inputs = [Path(attributes)] if attributes else []
    if isinstance(subjects, str | Path):
        files = surface_subjects(Path(subjects))
        inputs += [mesh for mesh, _ in files.values()]
        subjects = _read_specimens(files, portion(progress, 0, 0.2))
    names = [specimen.name for specimen in subjects]
    if len(set(names)) < max(len(names), _MIN_SUBJECTS):
        raise InputError(
            f"A model needs at least {_MIN_SUBJECTS} subjects, each with its own name, but got {names}."
        )
    if out is not None:
        check_destination(Path(out), ["scores.csv", *(f"corresponded/{name}.ply" for name in names)], inputs)
    warnings += [f"The table has no row for {name}." for name in names if attributes and name not in table]
    warnings += [f"The table's subject {name} has no mesh." for name in table if name not in names]

    matched = correspond(subjects, template, portion(progress, 0.2, 0.85))
    progress(0.85, "Finding the modes")
    model, scores = learn_surface_model(matched)
    coverage = matched.covered.mean(axis=1)
    verdict = Verdict.of(
        [
            *(
                (
                    share < np.median(coverage) - 0.2,
                    Quality.CHECK,
                    f"{name} covers only {share:.0%} of the template, and crops the model to that.",
                )
                for name, share in zip(names, coverage, strict=True)
            ),
            (
                2 * model.shape.mode_count >= len(names),
                Quality.GOOD,
                "With so few subjects the model nearly holds each one's shape. Share it only as you would "
                "their scans.",
            ),
        ]
    ).noting([*matched.warnings, *warnings])
    corresponded = {
        name: matched.template.surface.moved_to(shape)
        for name, shape in zip(names, matched.shapes, strict=True)
    }
    result = BuildResult(model, matched.template.name, corresponded, scores, table, verdict)
    if out is not None:
        progress(0.9, "Writing the results")
        result.save(out)
    progress(1.0, "Done")
    return result


def _read_specimens(files: Mapping[str, tuple[Path, Path | None]], progress: Progress) -> list[Specimen]:
    lacking = [name for name, (_, landmarks) in files.items() if landmarks is None]
    if lacking:
        raise InputError(
            f"These meshes have no NAME.mrk.json or NAME.fcsv beside them: {', '.join(lacking)}."
        )
    specimens: list[Specimen] = []
    for name, (mesh, landmarks) in files.items():
        progress(len(specimens) / len(files), f"Reading {name}")
        assert landmarks is not None
        specimens.append(Specimen(name, read_surface(mesh), read_landmarks(landmarks)))
    return specimens
