"""Writes the starter model's rules for casework: python Testing/learn_starter_casework.py DATA CACHE

`train` keeps what it learns of eyeballs, sex and waking in the model. This learns it without training anew,
from the training fifths of both cohorts and from the guide head.
"""

import sys
from dataclasses import replace
from pathlib import Path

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
from FaceReconstructionLib.training.template.mesh import build_template
from FaceReconstructionLib.workers import Workers

POPULATION = "MR of {count} healthy adults in London, about three in four of them white"


def write(data, prior, template, fits):
    """`fits` are by scan. Those of the CTs are of their bare bone."""
    table = attributes_by_subject(data / "mr-cohort" / "attributes.csv", [scan.name for scan in fits])[0]
    everyone = tuple(
        Person(scan.name, scan.modality, scan.fold, fit, table.get(scan.name, Attributes()), str(scan.path))
        for scan, fit in fits.items()
    )
    guide = read_guide_head(data / "surfaces" / "ict-facekit")
    learnt = learn_casework(prior, People(prior, template, everyone), Casework(), guide)
    population = POPULATION.format(count=sum(bool(one.attributes.sex) for one in everyone))
    write_archive(STARTER_CASEWORK, replace(learnt, sex=replace(learnt.sex, population=population)))


def main(data, folder):
    prior, guides = load_model().prior, data / "surfaces"
    template = build_template(
        read_guide_head(guides / "ict-facekit"), *read_guide_skull(guides / "bodyparts3d")
    )
    assert template.anatomy.skin == prior.anatomy.skin, "the guides no longer give the starter model's mesh"
    scans = find_subjects(data / "mr-cohort", Modality.MR) + find_subjects(data / "ct-cohort", Modality.CT)
    scans = [one for one in scans if one.fold != HELD_OUT_FOLD]
    with Workers() as pool:
        steps = Cache(folder, __version__, pool)
        fits = sound(Rounds(ShapeLearner(template), prior, steps).fit("first", prior, scans, silent))
        bare = fit_bare_skulls(fits, lambda _: prior, steps, silent)
    write(data, prior, template, {one.subject: bare.get(one.subject.name, [one])[0].fit for one in fits})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
