"""The verdict as a detector: python Testing/benchmarks/verdict_battery.py DATA [--tuning] [--each N]

Held-out heads are spoiled in ways that took no part in choosing the measures or their limits. With
--tuning, training heads are spoiled in the ways that did. A spoiled result's true error is its distance
from the result for the unspoiled head, where that was seen.
"""

import argparse
import sys
import zlib
from collections import Counter
from functools import cache, partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from spoiling import SpoiledScan, SpoiledSkull, region_errors

import FaceReconstructionLib as fr
from FaceReconstructionLib.fitting.quality.verdicts import judge_skull
from FaceReconstructionLib.fitting.skull.completion import complete_skull
from FaceReconstructionLib.imaging.bone_points import threshold_surface
from FaceReconstructionLib.imaging.scan import Modality, working_volume
from FaceReconstructionLib.training.cohort import HELD_OUT_FOLD, find_subjects
from FaceReconstructionLib.workers import Workers

OFF_MM = 3.0
model = cache(fr.load_model)


def scan_result(volume):
    """The fit, which of its vertices were seen, and its quality."""
    result = fr.fit(volume, model=model())
    return result.fit, result.findings.record.seen, result.verdict.quality


def skull_result(bone):
    """Most of the cohort's CTs have an open or toothless jaw. That alone must not pass for a detection."""
    prior = model().prior
    fitted, seen = complete_skull(prior, bone), np.zeros(len(prior.on_skull), bool)
    seen[prior.anatomy.skull] = fitted.record.seen
    return fitted.fit, seen, judge_skull(prior, fitted.evidence, for_a_face=False).quality


def trials(subject, is_skull, kinds):
    """The sound head's quality, and for each kind its worst region's error and its quality."""
    prior, volume = model().prior, subject.read()
    given = threshold_surface(working_volume(volume)) if is_skull else volume
    result_of = skull_result if is_skull else scan_result
    fit, seen, quality = result_of(given)
    rows = []
    for kind in kinds:
        random = np.random.default_rng(zlib.crc32(f"{subject.name} {kind}".encode()))
        if is_skull:
            spoiler = SpoiledSkull(prior, fit, given, random)
        else:
            spoiler = SpoiledScan(prior, fit, volume, subject.modality is Modality.CT, random)
        try:
            found, _, judged = result_of(getattr(spoiler, kind)())
        except fr.FaceReconstructionError:
            rows.append((kind, np.nan, "refused"))
            continue
        errors = region_errors(prior, found.vertices, fit.vertices, seen, kind in spoiler.DISTORTING)
        rows.append((kind, max(errors.values()), judged))
    return quality, rows


def main(data, tuning, each):
    scans = find_subjects(data / "mr-cohort", Modality.MR) + find_subjects(data / "ct-cohort", Modality.CT)
    scans = [one for one in scans if (one.fold != HELD_OUT_FOLD if tuning else one.is_held_out)]
    cts, total = [one for one in scans if one.modality is Modality.CT], Counter()
    for name, spoiler, subjects in (("scans", SpoiledScan, scans), ("skulls", SpoiledSkull, cts)):
        kinds, random = spoiler.TUNED_ON if tuning else spoiler.UNSEEN, np.random.default_rng(0)
        chosen = {kind: random.permutation(len(subjects))[:each] for kind in kinds}
        run = partial(trials, is_skull=spoiler is SpoiledSkull)
        counts = {kind: Counter() for kind in kinds}
        sound = Counter()
        jobs = [
            partial(run, subject, kinds=[kind for kind in kinds if index in chosen[kind]])
            for index, subject in enumerate(subjects)
        ]
        with Workers() as pool:
            outcomes = list(pool.each(jobs))
        for quality, rows in outcomes:
            sound[quality] += 1
            for kind, error, judged in rows:
                size = "refused" if judged == "refused" else "off" if error > OFF_MM else "near"
                counts[kind].update([size, f"{size} and good"] if judged == "good" else [size])
        print(f"Sound {name}: {sound['good']} of {sound.total()} are good")
        for kind, count in counts.items():
            print(f"  {kind}: {summary(count)}", flush=True)
            total += count
    print(f"In all: {summary(total)}")


def summary(count):
    return (
        f"good for {count['off and good']} of {count['off']} that are over {OFF_MM:g} mm off, "
        f"and for {count['near and good']} of the other {count['near']}; {count['refused']} refused"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--each", type=int, default=16, help="heads for each kind of spoiling")
    import verdict_battery  # workers find a function by its module's name

    verdict_battery.main(**vars(parser.parse_args()))
