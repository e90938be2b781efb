"""`facerecon evaluate`: accuracy on scans that the model has not seen, beside naive baselines."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..fitting.quality import Verdict
from ..fitting.scan import Modality
from ..io.attribute_table import read_attribute_table
from ..io.output import check_destination, result_folder
from ..io.volumes import read_volume
from ..models.attributes import Attributes
from ..progress import Progress, silent
from ..reports.page import Page
from ..training.cache import in_parallel
from ..training.cohort import HELD_OUT_FOLD, Subject, find_subjects
from ..training.trials import Figure, face_trial, pair_trial, skin_trial, summarise
from .optional import require_scikit_learn
from .results import ModelLike, PathLike, load_model, write_summary


def evaluate(
    out: PathLike,
    *,
    ct: PathLike | None = None,
    mr: PathLike | None = None,
    attributes: PathLike | None = None,
    pair: Sequence[PathLike] = (),
    everyone: bool = False,
    model: ModelLike = None,
    workers: int = -1,
    progress: Progress = silent,
) -> list[Figure]:
    """Measure a model on the fifth of each cohort that `train` holds out, or on `everyone`.

    `pair` is an MR and a CT of one head, already registered.
    """
    require_scikit_learn()
    if not (ct or mr or pair):
        raise InputError("There is nothing to evaluate on. Give a folder of CT, a folder of MR, or a pair.")
    check_destination(Path(out), [])
    head_model = load_model(model)
    if not everyone and (ct or mr) and not head_model.card.get("fifth_held_out"):
        raise InputError(
            "This model was trained with no one held out. Evaluate everyone in a folder of other scans."
        )
    table = read_attribute_table(Path(attributes))[0] if attributes else {}

    def tested(folder: PathLike | None, modality: Modality) -> list[Subject]:
        found = find_subjects(Path(folder), modality) if folder else []
        chosen = [subject for subject in found if everyone or subject.fold == HELD_OUT_FOLD]
        if found and not chosen:
            raise InputError(
                f"No scan in {folder} belongs to the held-out fifth. If none was trained on, use all."
            )
        return chosen

    jobs: dict[str, Any] = {}
    for subject in tested(mr, Modality.MR):
        jobs[f"MR {subject.name}"] = partial(
            skin_trial, head_model, subject, table.get(subject.name, Attributes())
        )
    for subject in tested(ct, Modality.CT):
        jobs[f"CT {subject.name}"] = partial(face_trial, head_model, subject)
    if pair:
        jobs["pair"] = partial(pair_trial, head_model, *(read_volume(Path(path)) for path in pair))
    trials: list[dict[str, float]] = in_parallel(list(jobs.values()), progress, "Measuring", workers)

    figures = summarise(trials)
    page = Page("Evaluation of a head model", Verdict())
    page.table([("Measure", "Cases", "Mean", "Least", "Greatest"), *(figure.row() for figure in figures)])
    with result_folder(Path(out)) as folder:
        cases = dict(zip(jobs, trials, strict=True))
        write_summary(folder, Verdict(), page, figures=[asdict(figure) for figure in figures], cases=cases)
    return figures
