"""`facerecon train`: a head model from folders of CT, MR, faces and skulls."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from PIL import Image

from .. import __version__
from ..errors import FaceReconstructionError, InputError, all_checked, checked_path
from ..geometry.procrustes import Pose
from ..imaging.scan import Modality
from ..io.archive import write_archive
from ..io.digests import digest_of_arrays
from ..io.guides import read_guide_head, read_guide_skull
from ..io.models.casework import casework_of
from ..io.models.files import MODEL_FILE, write_model
from ..io.output import check_destination, claims_folder, result_folder
from ..io.tables.attributes import attributes_by_subject
from ..models.head.anatomy import Anatomy
from ..models.head.casework import Casework
from ..models.head.model import HeadModel
from ..optional import require
from ..parameters import public
from ..progress import Progress, portion, silent
from ..rendering.shaded import BONE, SKIN
from ..reports.page import Page
from ..reports.pictures.contact_sheet import captioned, fit_strip, tiled
from ..reports.pictures.head_views import front_and_side
from ..training.cache import Cache
from ..training.cohort import HELD_OUT_FOLD, CohortScan, find_subjects
from ..training.head_learning import MIN_PAIRS, count_pairs, learn_head_model
from ..training.people import Kind, People, stand_ins
from ..training.pipeline import Guides, fit_from_guides, fit_from_model
from ..training.portrait.casework import learn_casework
from ..training.rounds import MIN_SUBJECTS, CohortFit, faults, sound
from ..training.surfaces import SurfaceSubject, find_surfaces, fit_surfaces
from ..training.tissues.learning import with_tissues
from ..verdict import Verdict
from ..workers import Workers
from .results.summary import ModelLike, PathLike, Provenance, load_model, write_summary

PEOPLE_FILE = "cache/people.zip"
_STRIPS_PER_SHEET = 21
_ENOUGH_TO_HIDE = 50


@public
@claims_folder
def train(
    out: PathLike,
    *,
    ct: PathLike | None = None,
    mr: PathLike | None = None,
    faces: PathLike | None = None,
    skulls: PathLike | None = None,
    units: str | None = None,
    attributes: PathLike | None = None,
    model: ModelLike = None,
    own_only: bool = False,
    guide_head: PathLike | None = None,
    guide_skull: PathLike | None = None,
    card: PathLike | None = None,
    rounds: int = 3,
    hold_out: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Verdict:
    """Learn a head model on top of `model`, resuming from whatever an earlier run left in `out`.

    Args:
        out: The folder for model.frmodel, the report, and the cache that lets a run resume.
        ct: A folder of head CTs, with a file or a DICOM folder for each person.
        mr: A folder of head T1s, likewise.
        faces: A folder of meshes of faces, or a shape model of them.
        skulls: A folder of meshes of skulls, or a shape model of them.
        units: Those of the faces and skulls, if not millimetres: `cm`, `m`, `in` or `um`.
        attributes: A table of id, sex, age in years, weight in kg, height in cm, and any others.
        model: The head model to add to, or its file. By default the starter model.
        own_only: Learn from these people alone. `model` then only finds their heads.
        guide_head: The folder of the ICT-FaceKit model, to start from no model at all.
        guide_skull: The folder of the BodyParts3D cranium and mandible, which goes with it.
        card: A text file to keep in the model, with its data, credits and licence.
        rounds: Of fitting and learning, when starting from the guides.
        hold_out: Keep a fifth of the people out, for `evaluate`.
        workers: How many processes to use; by default one for each core, up to 8.
        scheduler: The address of a Dask cluster to use in their place.
        progress: Called with the fraction done and the current step.

    Returns:
        A verdict whose warnings name the people who were left out, and why.

    Raises:
        InputError: An input cannot be read, there are too few people, or `out` cannot be written to.
        PackageError: scikit-learn is missing.

    Example:
        ```python
        fr.train("trained", mr="t1-scans", attributes="people.csv")
        model = fr.load_model("trained/model.frmodel")
        ```
    """
    require("sklearn")
    if bool(guide_head) != bool(guide_skull) or rounds < 1:
        raise InputError("Training from guides needs both the head and the skull, and at least one round.")
    check_destination(Path(out), [MODEL_FILE, PEOPLE_FILE], [model, attributes, card])
    scans = [
        s
        for folder, kind in ((ct, Modality.CT), (mr, Modality.MR))
        if folder
        for s in find_subjects(Path(folder), kind)
    ]
    surfaces = [
        s
        for at, kind in ((faces, Kind.FACE), (skulls, Kind.SKULL))
        if at
        for s in find_surfaces(Path(at), kind, units)
    ]
    if not (scans or surfaces):
        raise InputError("There is nothing to train on. Give a folder of CT, of MR, of faces or of skulls.")
    table, warnings = attributes_by_subject(
        checked_path(attributes, "attributes") if attributes else None,
        [s.name for s in scans] + [s.name for s in surfaces],
    )
    if hold_out:
        scans, surfaces = (
            [s for s in scans if s.fold != HELD_OUT_FOLD],
            [s for s in surfaces if s.fold != HELD_OUT_FOLD],
        )
    description, base = _read_card(Path(card)) if card else "", None if guide_head else load_model(model)
    _check_subjects(scans, surfaces, own_only, base is None, portion(progress, 0, 0.01))

    scanned = 0.7 if surfaces else 0.9  # of the progress
    with Workers(workers, scheduler) as pool:
        cache, fitting = (
            Cache(Path(out) / "cache", __version__, pool),
            portion(progress, 0.01, scanned - 0.1),
        )
        if base is None:
            guides = Guides(
                read_guide_head(Path(guide_head or "")), *read_guide_skull(Path(guide_skull or ""))
            )
            cache = cache.given(
                digest_of_arrays(guides.head.skin.vertices, guides.cranium.vertices, guides.mandible.vertices)
            )
            people, fits = fit_from_guides(guides, scans, table, rounds, cache, fitting)
        else:
            people, fits = fit_from_model(
                base, scans, table, cache.given(digest_of_arrays(base.prior.shape.basis)), fitting
            )
        cache = cache.given(digest_of_arrays(people.prior.shape.basis))
        tissues = portion(progress, scanned - 0.1, scanned)
        people = replace(people, prior=with_tissues(people.prior, sound(fits), cache, tissues))
        fitted, dropped = fit_surfaces(people.prior, surfaces, table, cache, portion(progress, scanned, 0.9))
    own = (*people.everyone, *fitted)
    inherited = base if base and not own_only else None
    people = replace(people, everyone=(*own, *(stand_ins(inherited) if inherited else ())))
    dropped |= {s.name: "no head was found" for s in set(scans) - {one.subject for one in fits}} | faults(
        fits
    )
    notes = [f"{name} was dropped: {why}." for name, why in sorted(dropped.items())]
    if not own or count_pairs(people.everyone) < MIN_PAIRS:
        raise FaceReconstructionError(" ".join(["Too few heads fitted well to learn from.", *notes]))

    progress(0.9, "Learning face from skull")
    counts = Counter(str(one.kind) for one in own) + Counter(inherited.card["subjects"] if inherited else {})
    texts = (
        description,
        base.card["text"] if base else "",
    )  # its licence and credits hold for what is made of it
    learnt = replace(
        learn_head_model(people),
        card={"text": "\n\n".join(filter(None, texts)), "subjects": dict(counts), "fifth_held_out": hold_out},
    )
    earlier, guide = (casework_of(base), None) if base else (Casework(), guides.head)
    learnt = replace(learnt, casework=learn_casework(learnt.prior, people, earlier, guide))
    unlearnt = sorted(
        {name for one in own for name in one.attributes.stated()} - {r.name for r in learnt.regressors}
    )
    notes += [
        f"{name} was not learnt: it must be a number or have two values, for at least ten faces."
        for name in unlearnt
    ]
    few = (
        f"With only {len(own)} people the model nearly gives their heads away. "
        "Share it only as you would their scans."
    )
    verdict = Verdict().noting([*[few] * (len(own) < _ENOUGH_TO_HIDE), *warnings, *notes])
    provenance = Provenance(
        {"model": base, "ct": ct, "mr": mr, "faces": faces, "skulls": skulls, "attributes": attributes},
        {"own_only": own_only, "from_guides": base is None, "rounds": rounds, "hold_out": hold_out},
    )
    progress(0.98, "Drawing the contact sheets")
    _save(Path(out), learnt, people, verdict, fits, dropped, provenance)
    progress(1.0, "Done")
    return verdict


def _save(
    out: Path,
    model: HeadModel,
    people: People,
    verdict: Verdict,
    fits: Sequence[CohortFit],
    dropped: dict[str, str],
    provenance: Provenance,
) -> None:
    anatomy, mean, counts = model.prior.anatomy, model.prior.shape.mean, model.card["subjects"]
    page = Page("A trained head model", verdict)
    page.section(
        "The mean head", f"Learnt from: {', '.join(f'{count} {kind}' for kind, count in counts.items())}."
    )
    page.pictures(front_and_side(anatomy.skin_surface(mean), Pose.identity(), SKIN))
    page.pictures(front_and_side(anatomy.skull_surface(mean), Pose.identity(), BONE))
    if fits:
        page.section(
            "Every scan", "The most strained come first, and dropped ones are red. These show real people."
        )
        page.pictures(_contact_sheets(anatomy, fits, dropped))
    with result_folder(out, "train") as folder:
        write_archive(folder / PEOPLE_FILE, people, {"made_by": __version__}, compress=False)
        write_model(folder / MODEL_FILE, model)
        evidence = {one.subject.name: asdict(one.evidence) for one in fits}
        errors = {regressor.name: regressor.error for regressor in model.regressors}
        write_summary(
            folder,
            verdict,
            page,
            subjects=counts,
            attribute_rms_errors=errors,
            evidence=evidence,
            **provenance.record(),
        )


def _read_card(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"The model card {path} could not be read as UTF-8 text.") from error


def _check_subjects(
    scans: Sequence[CohortScan],
    surfaces: Sequence[SurfaceSubject],
    own_only: bool,
    from_guides: bool,
    progress: Progress,
) -> None:
    """Whatever can be known to stop the run is found now, and not an hour in."""
    count = sum(subject.modality is Modality.CT for subject in scans)
    if from_guides and count < 2 * MIN_SUBJECTS:
        raise InputError(
            f"There are {count} CTs to train on; from guides, at least {2 * MIN_SUBJECTS} are needed."
        )
    if own_only and len(scans) < MIN_PAIRS:
        raise InputError(
            f"There are {len(scans)} scans to link skull and face; at least {MIN_PAIRS} are needed."
        )
    seen: dict[str, CohortScan] = {}

    def check(subject: CohortScan | SurfaceSubject) -> None:
        if isinstance(subject, CohortScan) and seen.setdefault(subject.name, subject) is not subject:
            raise InputError(f"{seen[subject.name].path} and {subject.path} have the same name; rename one.")
        subject.read()

    files: list[CohortScan | SurfaceSubject] = [*scans, *(one for one in surfaces if not one.seed)]
    all_checked(files, check, progress)


def _contact_sheets(
    anatomy: Anatomy, fits: Sequence[CohortFit], dropped: dict[str, str]
) -> dict[str, Image.Image]:
    strips = [
        captioned(
            fit_strip(one.subject.read(), anatomy, one.fit.vertices, one.fit.pose),
            one.subject.name,
            one.subject.name in dropped,
        )
        for one in sorted(fits, key=lambda one: (one.subject.name not in dropped, -one.evidence.strain_mm))
    ]
    starts = range(0, len(strips), _STRIPS_PER_SHEET)
    return {
        f"Sheet {n}": tiled(strips[first : first + _STRIPS_PER_SHEET]) for n, first in enumerate(starts, 1)
    }
