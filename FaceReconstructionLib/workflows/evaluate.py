"""`facerecon evaluate`: accuracy on people whom the model has not seen, beside naive baselines."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from .. import __version__
from ..errors import InputError
from ..evaluation.pair_trial import pair_trial
from ..evaluation.trials import Trial, scan_trial, trial, with_likeness
from ..imaging.scan import Modality
from ..io.archive import read_archive, read_header
from ..io.models.files import MODEL_FILE
from ..io.output import check_destination, claims_folder, result_folder
from ..io.tables.attributes import attributes_by_subject
from ..io.volumes.files import read_volume
from ..models.head.attributes import Attributes
from ..models.head.model import HeadModel
from ..optional import require
from ..parameters import public
from ..progress import Progress, portion, silent
from ..reports.evaluation_page import Figure, evaluation_page, summarise
from ..training.cohort import CohortScan, find_subjects
from ..training.head_learning import MIN_PAIRS, count_pairs, learn_head_model
from ..training.people import ALWAYS_TAUGHT, Kind, People
from ..verdict import Verdict
from ..workers import Workers
from .results.summary import ModelLike, PathLike, Provenance, as_path, load_model, write_summary
from .train import PEOPLE_FILE


@public
@claims_folder
def evaluate(
    out: PathLike,
    *,
    trained: PathLike | None = None,
    ct: PathLike | None = None,
    mr: PathLike | None = None,
    attributes: PathLike | None = None,
    pair: Sequence[PathLike] = (),
    everyone: bool = False,
    model: ModelLike = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> list[Figure]:
    """Cross-validate what `train` wrote in `trained`, or else measure a model on folders of scans.

    Args:
        out: The folder for the report and result.json.
        trained: The folder that `train` wrote. Give this, or else scans.
        ct: A folder of CT.
        mr: A folder of MR.
        attributes: A table of what is known of the people in those folders.
        pair: An MR and a CT of one head, already registered.
        everyone: Use all the scans, and not only the fifth that `train` can hold out.
        model: A head model or its file, in place of the starter model.
        workers: How many processes to use; by default one for each core, up to 8.
        progress: Called with the fraction done and the current step.

    Returns:
        Each measure's mean and range over the people, with errors in mm.

    Raises:
        InputError: There is no one to measure whom the model has not seen, or `out` cannot be written to.

    Example:
        ```python
        for figure in fr.evaluate("evaluation", trained="trained"):
            print(*figure.row())
        ```
    """
    if bool(trained) == bool(ct or mr or pair):
        raise InputError(
            "Give either the folder that train wrote, or scans: a folder of CT or of MR, or a pair."
        )
    if trained and Path(trained).resolve() == Path(out).resolve():
        raise InputError(
            "The evaluation would overwrite the training's report. Choose another output folder."
        )
    check_destination(Path(out), [], [model, attributes, *pair])
    head_model = load_model(Path(trained, MODEL_FILE) if trained else model)
    with Workers(workers) as pool:
        if trained:
            how = "Each fold of people, with the shape models and all else learnt again without them."
            trials = _cross_validated(Path(trained), pool, progress)
        else:
            how = "Everyone in the folders." if everyone else "The fifth that took no part in training."
            folders = {Modality.MR: mr, Modality.CT: ct}
            trials = _on_scans(head_model, folders, as_path(attributes), everyone, pool, progress)
    if pair:
        trials.append(Trial("pair", pair_trial(head_model, *(read_volume(Path(path)) for path in pair))))
    trials = with_likeness(head_model, trials)
    figures = summarise(trials)
    provenance = Provenance(
        {"model": head_model, "ct": ct, "mr": mr, "attributes": attributes},
        {"everyone": everyone, "cross_validated": bool(trained)},
    )
    with result_folder(Path(out), "evaluate") as folder:
        cases = [
            {"name": one.name, **{str(score): value for score, value in one.values.items()}} for one in trials
        ]
        page = evaluation_page(head_model.prior.anatomy, trials, how)
        write_summary(
            folder,
            Verdict(),
            page,
            figures=[asdict(one) for one in figures],
            cases=cases,
            **provenance.record(),
        )
    return figures


def _on_scans(
    model: HeadModel,
    folders: dict[Modality, PathLike | None],
    attributes: Path | None,
    everyone: bool,
    pool: Workers,
    progress: Progress,
) -> list[Trial]:
    found: list[CohortScan] = [
        one for kind, folder in folders.items() if folder for one in find_subjects(Path(folder), kind)
    ]
    if not found:
        return []
    if not everyone and not model.card.get("fifth_held_out"):
        raise InputError(
            "This model was trained with no one held out. Cross-validate it, or use all of other scans."
        )
    tested = [subject for subject in found if everyone or subject.is_held_out]
    if not tested:
        raise InputError(
            "None of these scans belongs to the held-out fifth. If none was trained on, use all."
        )
    table = attributes_by_subject(attributes, [subject.name for subject in found])[0]
    own = [table.get(subject.name, Attributes()) for subject in tested]
    jobs = [partial(scan_trial, model, *case) for case in zip(tested, own, _passed_on(own), strict=True)]
    return pool.all(jobs, progress, "Measuring")


def _cross_validated(folder: Path, pool: Workers, progress: Progress) -> list[Trial]:
    require("sklearn")
    path = folder / PEOPLE_FILE
    if not path.is_file() or read_header(path).get("made_by") != __version__:
        raise InputError(f"{folder} does not hold this version's cache of a training run. Run train again.")
    people = read_archive(path, People)
    tested = [one for one in people.everyone if one.fold != ALWAYS_TAUGHT and one.kind != Kind.SKULL]
    folds = sorted({one.fold for one in tested})
    if not folds or any(
        count_pairs([one for one in people.everyone if one.fold != fold]) < MIN_PAIRS for fold in folds
    ):
        raise InputError(f"{folder} was trained on too few scans or faces to leave some out.")
    wrong, trials = _passed_on([one.attributes for one in tested]), []
    for index, fold in enumerate(folds):
        step = portion(progress, index / len(folds), (index + 1) / len(folds))
        step(0, f"Learning without fold {index + 1} of {len(folds)}")
        model = learn_head_model(people, fold)
        jobs = [
            partial(trial, model, one, other)
            for one, other in zip(tested, wrong, strict=True)
            if one.fold == fold
        ]
        trials += pool.all(jobs, step, f"Measuring fold {index + 1} of {len(folds)}")
    return trials


def _passed_on(attributes: list[Attributes]) -> list[Attributes]:
    """For each who has attributes, those of the next such person."""
    stated = [index for index, one in enumerate(attributes) if one.stated()]
    following = dict(zip(stated, [*stated[1:], *stated[:1]], strict=True))
    return [attributes[following.get(index, index)] for index in range(len(attributes))]
