"""Times each feature through the library, the command line and Slicer, and holds each time to its target.

    pip install ".[test]" meshmonk
    python Testing/benchmarks/speed.py DATA SCRATCH inputs
    python Testing/benchmarks/speed.py DATA SCRATCH [PART ...] --released CHECKOUT

SCRATCH keeps the inputs that are made from DATA. The tables are printed as Markdown, and appended to
SCRATCH/results.md. ANTs, SAMSEG and Slicer's packages each need an environment of their own.
"""

import argparse
import math
import sys
import time
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import speed_targets as targets
from measuring import FACERECON
from speed_inputs import MAKERS, ONLY_FOR_LONG_PARTS, SMALL_T1
from speed_run import Run, duration, memory

_FEWEST_FRAMES = 30  # a second, for a slider to feel smooth


def _feature_table(run, title):
    run.table(title, "Feature", "Input", "Library", "Command", "Slicer", "Memory")


def _session(run, title, session, commands):
    """A row for each command, beside the same work's calls. Returns those of Slicer."""
    library, slicer = (run.calls(interface, *session) for interface in ("library", "slicer"))
    for name, cost in commands.items():
        taken = library.get(name, math.nan), cost.seconds, slicer.get(name, math.nan)
        run.row(name, title, *map(duration, taken), memory(cost))
    return slicer


def scans(run):
    _feature_table(run, "Scans")
    for title, name in (("2 mm T1", SMALL_T1), ("1 mm T1", "t1.nii.gz")):
        scan = run.input(name)
        commands = {
            "fit": run.command("fit", scan),
            "refit": run.refit(scan),
            "measure": run.on_edited_fit(scan, "measure"),
            "export": run.on_edited_fit(scan, "export", "--to", targets.USUAL_EXPORTS, "--scan", scan),
        }
        _session(run, title, ("scan", scan, run.correction(scan), targets.USUAL_EXPORTS), commands)
    for title, name in (
        ("T1 with ten times the voxels", "t1-tenfold.nii.gz"),
        ("1 mm CT", "ct-1mm.nii.gz"),
        ("0.5 mm CT", "ct-0.5mm.nii.gz"),
    ):
        _session(run, title, ("fit", run.input(name)), {"fit": run.command("fit", run.input(name))})


def meshes(run):
    _feature_table(run, "Meshes")
    sliders = {}
    for title, name in (("200,000", "skull-200k.ply"), ("2,000,000", "skull-2M.ply")):
        commands = {command: run.command(command, run.input(name)) for command in ("reconstruct", "landmark")}
        sliders |= _session(run, f"Skull of {title} triangles", ("skull", run.input(name)), commands)
    build = "build", run.input("cohort-10"), "--template", "template"
    model = run.result(*build) / "model.frmodel"
    for title, name in (("25,000", "face-25k.ply"), ("250,000", "face-250k.ply")):
        commands = {command: run.command(command, run.input(name)) for command in ("skull", "landmark")}
        commands["apply"] = run.command("apply", run.input(name), "--model", model)
        _session(run, f"Face of {title} triangles", ("face", run.input(name), model), commands)
    study = run.input("study-100.frstudy")
    session = "study", run.input("cohort-10"), study, targets.FORMULA
    sliders |= _session(run, "10 faces and a template", session, {"build": run.command(*build)})
    statistics = run.command("build", study, "--formula", targets.FORMULA)
    _session(run, "A study of 100 faces", session, {"statistics": statistics})
    run.row("--help", "", "", duration(run.program(*FACERECON, "--help").seconds), "", "")

    run.table("Sliders in Slicer", "Slider", "Each step", "Steps a second", "Target", "Met")
    for title, name in (("Weight, with the portrait", "weight slider"), ("A mode of a model", "mode slider")):
        seconds = sliders.get(name, math.nan)
        met = "yes" if 1 / seconds >= _FEWEST_FRAMES else "no"
        run.row(title, duration(seconds), f"{1 / seconds:.0f}", f"at least {_FEWEST_FRAMES}", met)


def batch(run, counts=(2, 20)):
    headings = "2 mm T1s", "Time", "Memory of each worker", "Again, unchanged", "To open a case in Slicer"
    run.table("`batch`, with a worker on each core", *headings)
    for count in counts:
        arguments = "batch", run.input(f"cases-{count}")
        first, out = run.command(*arguments), run.folder(*arguments)
        again = run.program(*FACERECON, *arguments, "--out", out).seconds
        opening = run.calls("slicer", "cases", out).get("open", math.nan)
        run.row(str(count), duration(first.seconds), memory(first), duration(again), duration(opening))


def train(run):
    _feature_table(run, "Training")
    faces = run.input("faces")
    commands = {"train": run.command("train", "--faces", faces)}
    _session(run, "17 faces, on top of the starter model", ("train", faces), commands)


def cohort(run):
    batch(run, counts=[200])
    run.table("A large cohort", "Work", "Time", "Memory")
    cost = run.command("build", run.input("cohort-2000"), "--template", "template")
    run.row("`build` of 2,000 faces", duration(cost.seconds), memory(cost))


def inputs(run):
    for name in MAKERS:
        if name not in ONLY_FOR_LONG_PARTS:
            run.input(name)


USUAL_PARTS = {
    "release": targets.release,
    "edits": targets.edits,
    "ct": targets.ct,
    "growth": targets.growth,
    "meshmonk": targets.meshmonk,
    "scans": scans,
    "meshes": meshes,
    "batch": batch,
    "ants": targets.ants,
    "samseg": targets.samseg,  # last, since it takes whatever time is left
}
PARTS = USUAL_PARTS | {part.__name__: part for part in (train, cohort, targets.pair, inputs)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("data", type=Path)
    add("scratch", type=Path)
    long = "train, cohort and pair take minutes each, and run only if named"
    add("parts", nargs="*", default=list(USUAL_PARTS), help=f"default: {' '.join(USUAL_PARTS)}\n{long}")
    add("--released", type=Path, metavar="CHECKOUT", help="a checkout of version 0.1.0")
    add("--ants-python", default=sys.executable, metavar="PYTHON", help="one that has antspyx")
    add("--slicer-python", default=sys.executable, metavar="PYTHON", help="one that has .[slicer-test]")
    add("--samseg", default="run_samseg", metavar="PROGRAM", help="default: %(default)s")
    add("--minutes", type=float, default=20, help="SAMSEG is stopped when the run has taken so long (20)")
    add("--trial", action="store_true", help="only try each row, once and on the smallest input of its kind")
    options = parser.parse_intermixed_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"There is no part called {min(unknown)}.")
    run = Run(options)
    run.say(f"\n## {'A trial' if options.trial else 'A run'} on {run.cores} cores, {time.ctime()}")
    targets.warm_up(run)
    for name in options.parts:
        start = time.monotonic()
        try:
            PARTS[name](run)
        except Exception as error:
            traceback.print_exc()
            run.say(f"\nThe part `{name}` failed: {error}")
        print(f"({name} took {time.monotonic() - start:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
