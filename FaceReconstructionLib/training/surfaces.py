"""Faces and skulls that come as surfaces, each without the other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import FaceReconstructionError, InputError
from ..fitting.face import fit_face
from ..fitting.skull.completion import complete_skull
from ..geometry.surface import Surface
from ..geometry.units import in_millimetres
from ..io.digests import digest
from ..io.meshes.reading import MESH_SUFFIXES, read_surface
from ..io.models.files import read_surface_model
from ..io.subject_folder import files_by_subject
from ..models.head.attributes import Attributes
from ..models.head.prior import HeadPrior
from ..progress import Progress
from ..registration.loop import Fit
from .cache import Cache
from .cohort import fold_of
from .people import ALWAYS_TAUGHT, Kind, Person

_MOST_SAMPLES = 120


@dataclass(frozen=True)
class SurfaceSubject:
    name: str
    path: Path
    kind: Kind
    seed: int | None = None  # for a random shape of the model at `path`
    units: str | None = None

    @property
    def fold(self) -> int:
        return fold_of(self.name) if self.seed is None else ALWAYS_TAUGHT

    def read(self) -> Surface:
        if self.seed is not None:
            model = read_surface_model(self.path)
            return in_millimetres(model.surface(model.random_sds(self.seed)), self.units)
        surface = read_surface(self.path, self.units)
        if surface.defaced:
            raise InputError(f"{self.path} is from a scan whose face was removed, and cannot teach a model.")
        if not surface.seen.any():
            raise InputError(f"{self.path} is all a model's guess, and cannot teach another.")
        return surface


@dataclass(frozen=True, eq=False)
class _Attempt:
    fit: Fit | None
    fault: str = ""


def find_surfaces(source: Path, kind: Kind, units: str | None = None) -> list[SurfaceSubject]:
    """One for each mesh in a folder. A shape model stands for its people, through random shapes."""
    if source.is_file():
        model = read_surface_model(source)
        if not len(model.triangles):
            raise InputError(f"{source} is a model of landmarks, but one of surfaces is needed.")
        count = min(3 * model.shape.mode_count, _MOST_SAMPLES)
        return [SurfaceSubject(f"{source.name} {seed}", source, kind, seed, units) for seed in range(count)]
    meshes = files_by_subject(source, MESH_SUFFIXES)
    if not meshes:
        raise InputError(f"{source} holds no meshes ({', '.join(MESH_SUFFIXES)}).")
    return [SurfaceSubject(name, path, kind, units=units) for name, path in meshes.items()]


def fit_surfaces(
    prior: HeadPrior,
    subjects: list[SurfaceSubject],
    attributes: Mapping[str, Attributes],
    cache: Cache,
    progress: Progress,
) -> tuple[list[Person], dict[str, str]]:
    """Those that fitted, and why each of the others did not."""
    digests = {path: digest(path)[:12] for path in {subject.path for subject in subjects}}
    jobs = {f"{s.kind}/{s.name}-{digests[s.path]}{s.units or ''}": partial(_fit, prior, s) for s in subjects}
    outcomes = list(
        zip(subjects, cache.get_all(jobs, _Attempt, progress, "Fitting the surfaces"), strict=True)
    )
    people = [
        Person(
            s.name, s.kind, s.fold, outcome.fit, attributes.get(s.name, Attributes()), str(s.path.resolve())
        )
        for s, outcome in outcomes
        if outcome.fit
    ]
    return people, {f"The {s.kind} {s.name}": outcome.fault for s, outcome in outcomes if not outcome.fit}


def _fit(prior: HeadPrior, subject: SurfaceSubject) -> _Attempt:
    surface = subject.read()
    try:
        fit = fit_face(prior, surface)[0] if subject.kind is Kind.FACE else complete_skull(prior, surface).fit
    except FaceReconstructionError as error:
        return _Attempt(None, str(error)[0].lower() + str(error)[1:].rstrip("."))
    return _Attempt(replace(fit, shape=fit.shape.astype(np.float32)))
