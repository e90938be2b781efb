"""Writes the starter model's rules for casework: python Testing/learn_starter_casework.py DATA CACHE

`train` keeps what it learns of eyeballs, sex and waking in the model. This learns it without training anew,
from the training fifths of both cohorts and from the guide head.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from FaceReconstructionLib import Attributes, __version__, load_model
from FaceReconstructionLib.imaging.scan import Modality
from FaceReconstructionLib.io.archive import write_archive
from FaceReconstructionLib.io.guides import read_guide_head, read_guide_skull
from FaceReconstructionLib.io.models.casework import STARTER_CASEWORK
from FaceReconstructionLib.io.tables.attributes import attributes_by_subject
from FaceReconstructionLib.models.head.casework import Casework
from FaceReconstructionLib.progress import silent
from FaceReconstructionLib.training.cache import Cache
from FaceReconstructionLib.training.cohort import HELD_OUT_FOLD, find_subjects
from FaceReconstructionLib.training.people import People, Person
from FaceReconstructionLib.training.pipeline import fit_bare_skulls
from FaceReconstructionLib.training.portrait.casework import learn_casework
from FaceReconstructionLib.training.rounds import Rounds, sound
from FaceReconstructionLib.training.shape_learning import ShapeLearner
from FaceReconstructionLib.training.template.mesh import Template, build_template
from FaceReconstructionLib.workers import Workers

POPULATION = "MR of {count} healthy adults in London, about three in four of them white"


def fitted_people(data, prior, folder):
    """The sound fits of both cohorts' training scans, with those of the CTs' bare bone."""
    scans = find_subjects(data / "mr-cohort", Modality.MR) + find_subjects(data / "ct-cohort", Modality.CT)
    scans = [one for one in scans if one.fold != HELD_OUT_FOLD]
    table = attributes_by_subject(data / "mr-cohort" / "attributes.csv", [scan.name for scan in scans])[0]
    with Workers() as pool:
        steps = Cache(folder, __version__, pool)
        rounds = Rounds(ShapeLearner(Template(prior.anatomy, prior.shape.mean)), prior, steps)
        fits = sound(rounds.fit("first", prior, scans, silent))
        bare = fit_bare_skulls(fits, lambda _: prior, steps, silent)
    return tuple(
        Person(
            scan.name,
            scan.modality,
            scan.fold,
            fit,
            table.get(scan.name, Attributes()),
            str(scan.path),
            tuple(skull.fit for skull in bare.get(scan.name, ())),
        )
        for scan, fit in ((one.subject, one.fit) for one in fits)
    )


def learnt(data, folder):
    prior, guide = load_model().prior, read_guide_head(data / "surfaces" / "ict-facekit")
    template = build_template(guide, *read_guide_skull(data / "surfaces" / "bodyparts3d"))
    # Of the template, only the skin is used.
    assert np.array_equal(
        template.anatomy.skin_surface(template.vertices).triangles,
        prior.anatomy.skin_surface(prior.shape.mean).triangles,
    ), "the guide head no longer gives the starter model's skin"
    everyone = fitted_people(data, prior, folder)
    casework = learn_casework(prior, People(prior, template, everyone), Casework(), guide)
    population = POPULATION.format(count=sum(bool(one.attributes.sex) for one in everyone))
    return replace(casework, sex=replace(casework.sex, population=population))


if __name__ == "__main__":
    write_archive(STARTER_CASEWORK, learnt(Path(sys.argv[1]), Path(sys.argv[2])))
