"""`facerecon train`: a head model from folders of CT and MR."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from PIL import Image

from .. import __version__
from ..errors import InputError
from ..fitting.quality import Verdict
from ..fitting.scan import Modality
from ..geometry.procrustes import Pose
from ..io.attribute_table import read_attribute_table
from ..io.guides import read_guide_head, read_guide_skull
from ..io.model_file import MODEL_FILE, write_model
from ..io.output import check_destination, result_folder
from ..models.anatomy import Anatomy
from ..progress import Progress, portion, silent
from ..reports.contact_sheet import fit_strip, tiled
from ..reports.head_views import front_and_side
from ..reports.page import Page
from ..reports.shaded import BONE, SKIN
from ..training.cache import Cache
from ..training.cohort import HELD_OUT_FOLD, Subject, find_subjects
from ..training.pipeline import Guides, train_head_model
from ..training.rounds import MIN_SUBJECTS, Fitted, faults
from .optional import require_scikit_learn
from .results import PathLike, write_summary

_STRIPS_PER_SHEET = 21


def train(
    out: PathLike,
    *,
    ct: PathLike,
    mr: PathLike,
    guide_head: PathLike,
    guide_skull: PathLike,
    attributes: PathLike | None = None,
    card: PathLike | None = None,
    rounds: int = 3,
    hold_out: bool = True,
    workers: int = -1,
    progress: Progress = silent,
) -> Verdict:
    """Learn a head model, resuming from whatever an earlier run with the same inputs left in `out`."""
    require_scikit_learn()
    if rounds < 1 or workers == 0:
        raise InputError("Training needs at least one round and one worker.")
    check_destination(Path(out), [MODEL_FILE])
    guides = Guides(read_guide_head(Path(guide_head)), *read_guide_skull(Path(guide_skull)))
    everyone = find_subjects(Path(ct), Modality.CT) + find_subjects(Path(mr), Modality.MR)
    subjects = [subject for subject in everyone if not hold_out or subject.fold != HELD_OUT_FOLD]
    table, warnings = read_attribute_table(Path(attributes)) if attributes else ({}, [])
    warnings += [
        f"The table's subject {name} has no scan."
        for name in sorted(table.keys() - {s.name for s in everyone})
    ]
    description = _read_card(Path(card)) if card else ""
    _check_subjects(subjects, Path(ct), portion(progress, 0, 0.01))

    meshes = b"".join(part.vertices.tobytes() for part in (guides.head.skin, guides.cranium, guides.mandible))
    cache = Cache(Path(out) / "cache", __version__, workers).given(hashlib.sha256(meshes).hexdigest())
    model, fits = train_head_model(guides, subjects, table, rounds, cache, portion(progress, 0.01, 0.98))

    fitted = {one.subject for one in fits}
    dropped = {s.name: "no head was found" for s in subjects if s not in fitted}
    dropped |= faults(fits)
    used = {str(m): sum(s.modality is m and s.name not in dropped for s in subjects) for m in Modality}
    model = replace(model, card={"text": description, "subjects": used, "fifth_held_out": hold_out})
    verdict = Verdict().noting([*warnings, *(f"{name} was dropped: {why}." for name, why in dropped.items())])

    progress(0.98, "Drawing the contact sheets")
    anatomy, mean = model.prior.anatomy, model.prior.shape.mean
    page = Page("A trained head model", verdict)
    page.section("The mean head", f"Learnt from {used['CT']} CT and {used['MR']} MR scans.")
    page.pictures(front_and_side(anatomy.skin_surface(mean), Pose.identity(), SKIN))
    page.pictures(front_and_side(anatomy.skull_surface(mean), Pose.identity(), BONE))
    page.section(
        "Every fit", "The most strained come first, and dropped ones are red. These show real people."
    )
    page.pictures(_contact_sheets(anatomy, fits, dropped))
    with result_folder(Path(out)) as folder:
        write_model(folder / MODEL_FILE, model)
        evidence = {one.subject.name: asdict(one.evidence) for one in fits}
        errors = {regressor.name: regressor.error for regressor in model.regressors}
        write_summary(folder, verdict, page, subjects=used, attribute_rms_errors=errors, evidence=evidence)
    progress(1.0, "Done")
    return verdict


def _read_card(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"The model card {path} could not be read as UTF-8 text.") from error


def _check_subjects(subjects: Sequence[Subject], ct: Path, progress: Progress) -> None:
    """Whatever can be known to stop the run is found now, and not an hour in."""
    count = sum(subject.modality is Modality.CT for subject in subjects)
    if count < 2 * MIN_SUBJECTS:
        raise InputError(f"{ct} gives {count} scans to train on; at least {2 * MIN_SUBJECTS} are needed.")
    seen: dict[str, Subject] = {}
    for index, subject in enumerate(subjects):
        progress(index / len(subjects), "Checking the scans")
        if seen.setdefault(subject.name, subject) is not subject:
            raise InputError(f"{seen[subject.name].path} and {subject.path} have the same name; rename one.")
        subject.read()


def _contact_sheets(
    anatomy: Anatomy, fits: Sequence[Fitted], dropped: dict[str, str]
) -> dict[str, Image.Image]:
    strips = [
        fit_strip(one.subject.read(), anatomy, one.fit, one.subject.name, one.subject.name in dropped)
        for one in sorted(fits, key=lambda one: (one.subject.name not in dropped, -one.evidence.strain_mm))
    ]
    starts = range(0, len(strips), _STRIPS_PER_SHEET)
    return {
        f"Sheet {n}": tiled(strips[first : first + _STRIPS_PER_SHEET]) for n, first in enumerate(starts, 1)
    }
