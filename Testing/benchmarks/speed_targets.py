"""The parts of `speed.py` that hold a time to that of a peer, of the release or of a smaller input."""

import math

from measuring import FACERECON
from speed_inputs import FACE_SEEDS, LARGE_T1, T1
from speed_run import ROOT, duration, memory, times

import FaceReconstructionLib as fr
from FaceReconstructionLib.evaluation.metrics import SkullTruth

# The Colin 27 T1 is registered to the head with the default SyN, and its skull is carried across.
ANTS_JOB = """
import sys, ants
head, atlas, labels = map(ants.image_read, sys.argv[1:4])
warp = ants.registration(head, atlas, "SyN", outprefix=sys.argv[4])["fwdtransforms"]
skull = ants.apply_transforms(head, (labels == 2).clone("float"), warp)
ants.image_write(skull, sys.argv[4] + "skull.nii.gz")
"""
HEADS = {T1: "T1 of 192 x 192 x 175", LARGE_T1: "T1 of 256³"}
USUAL_EXPORTS = "tissues,pseudo-ct,mne"
EVERY_EXPORT = "nifti,tissues,pseudo-ct,mne,electrodes,dicom"
FORMULA = "size + age * diet"
_TRIAL_SPACING_MM = 8.0
_SHORTEST_SAMSEG_S = 10


def at_most(ratio, target):
    return times(ratio), f"at most {target:g}x", "yes" if ratio <= target else "no"


def at_least(ratio, target):
    return times(ratio), f"at least {target:g}x", "yes" if ratio >= target else "no"


def release(run):
    """The two take turns, so that both meet the same state of the machine."""
    if run.options.released is None:
        raise ValueError("It needs --released.")
    released = run.options.released.resolve()
    if not (released / "FaceReconstructionLib").is_dir():  # or today's code would be timed twice
        raise ValueError(f"{released} is not a checkout.")
    run.table("Against version 0.1.0", "Work", "Now", "0.1.0", "Ratio", "Target", "Met", "Memory")
    for work, command, name, repeats, target in (
        *((f"`fit`, {title}", "fit", head, 5, 1) for head, title in HEADS.items()),
        ("`reconstruct` with its portrait, 1 mm CT", "reconstruct", "ct-1mm.nii.gz", 3, 2),
        ("`reconstruct` with its portrait, dry cranium", "reconstruct", "surfaces/dry-cranium.ply", 3, 2),
    ):
        arguments = command, run.input(name)
        for _ in range(run.repeats(repeats)):
            for checkout in (ROOT, released):
                run.sample(*arguments, checkout=checkout)
        now, then = (run.command(*arguments, checkout=checkout) for checkout in (ROOT, released))
        ratio = at_most(now.seconds / then.seconds, target)
        run.row(work, duration(now.seconds), duration(then.seconds), *ratio, memory(now))


def _peer_table(run, peer):
    headings = "Work", "Ours", peer, "Ratio", "Target", "Met", "Our memory", "Its memory"
    run.table(f"Against {peer}", *headings)


def _peer_row(run, work, ours, theirs, target):
    ratio, wanted, met = at_least(theirs.seconds / ours.seconds, target)
    over = "over " if theirs.was_stopped else ""
    met = "not known" if theirs.was_stopped and met == "no" else met
    cells = duration(ours.seconds), over + duration(theirs.seconds), over + ratio, wanted, met
    run.row(work, *cells, memory(ours), memory(theirs))


def _run_ants(run, head):
    atlas = run.data / "pairs/colin27-t1.nii.gz", run.data / "pairs/colin27-labels.nii.gz"
    return run.program(run.options.ants_python, "-c", ANTS_JOB, head, *atlas, run.outputs / "ants-")


def pair(run):
    """How good the skull is that ANTs carries across."""
    t1, ct = run.data / "pairs/visible-male-t1.mha", run.data / "pairs/visible-male-ct.nii.gz"
    run.table("ANTs on the real pair", "Time", "Dice of the skull")
    cost, truth = _run_ants(run, t1), SkullTruth(fr.read_volume(ct), fr.read_volume(t1))
    skull = fr.read_volume(run.outputs / "ants-skull.nii.gz").sample(truth.grid.positions()) > 0.5
    run.row(duration(cost.seconds), f"{truth.dice(skull):.2f}")


def ants(run):
    _peer_table(run, "ANTs")
    for head, target in [(T1, 20)] if run.options.trial else [(T1, 20), (LARGE_T1, 47)]:
        scan = fixed = run.input(head)
        if run.options.trial:
            fixed = run.outputs / "tiny.nii.gz"
            fr.write_volume(fixed, fr.read_volume(scan).binned(_TRIAL_SPACING_MM))
        _peer_row(
            run, f"`fit`, {HEADS[head]}", run.command("fit", scan, repeats=3), _run_ants(run, fixed), target
        )


def samseg(run):
    """It is stopped when the run's time is up, and the ratios are then lower bounds."""
    _peer_table(run, "SAMSEG")
    scan, dicom = run.input(T1), run.input("t1-dicom")
    usual = run.command("fit", scan, "--export", USUAL_EXPORTS, repeats=3)
    every = run.command("fit", dicom, "--export", EVERY_EXPORT, repeats=3)
    options = "-i", scan, "-o", run.outputs / "samseg", "--threads", run.cores
    theirs = run.program(run.options.samseg, *options, limit=max(run.seconds_left(), _SHORTEST_SAMSEG_S))
    _peer_row(run, "`fit` with `tissues`, `pseudo-ct` and `mne`", usual, theirs, 50)
    _peer_row(run, "`fit` with all six exports, from DICOM", every, theirs, 50)


def ct(run):
    headings = "Format", "1 mm", "0.5 mm", "Ratio", "Target", "Met", "Memory at 0.5 mm", "Under 2.5 GB"
    run.table("`fit` on a fine CT", *headings)
    for title, suffix in (("NIfTI, compressed", "nii.gz"), ("Enhanced DICOM", "dcm")):
        usual = run.command("fit", run.input(f"ct-1mm.{suffix}"), repeats=2)
        fine = run.command("fit", run.input(f"ct-0.5mm.{suffix}"))
        cells = duration(usual.seconds), duration(fine.seconds), *at_most(fine.seconds / usual.seconds, 3)
        run.row(title, *cells, memory(fine), "yes" if fine.gigabytes < 2.5 else "no")


def edits(run):
    run.table("After an edit", "Work", "Time", "The first fit was", "Its time", "Faster by", "Target", "Met")
    scan = run.input(T1)
    plain = "`fit`", run.command("fit", scan, repeats=3)
    exporting = "`fit` with those exports", run.command("fit", scan, "--export", USUAL_EXPORTS, repeats=3)
    labels = run.on_edited_fit(scan, "export", "--to", "nifti", repeats=3)
    usual = run.on_edited_fit(scan, "export", "--to", USUAL_EXPORTS, "--scan", scan, repeats=3)
    for work, cost, (command, first) in (
        ("Refit to one point", run.refit(scan, repeats=5), plain),
        ("`export` of `nifti`", labels, plain),
        ("`export` of `tissues`, `pseudo-ct` and `mne`", usual, exporting),
    ):
        ratio = at_least(first.seconds / cost.seconds, 2)
        run.row(work, duration(cost.seconds), command, duration(first.seconds), *ratio)


def meshmonk(run):
    """MeshMonk's time is its registration alone, for the first few subjects."""
    run.table("Against MeshMonk", "Work", "Ours", "MeshMonk", "Ratio", "Target", "Met")

    def row(work, ours, folder, template, *subjects):
        theirs = run.calls("meshmonk", "register", folder, template, *subjects).get("register", math.nan)
        run.row(work, duration(ours), duration(theirs), *at_least(theirs / ours, 10))

    faces, few = run.input("faces"), [f"face{seed:04}" for seed in FACE_SEEDS[: run.repeats(2)]]
    ours = run.command("build", faces, "--template", "template").seconds / len(FACE_SEEDS)
    row("`build`, for each simulated face", ours, faces, "template", *few)

    mice = run.data / "surfaces/mouse-skulls"
    template, *_, mouse = sorted(mice.glob("*.ply"))
    options = "--template", template, "--template-landmarks", template.with_suffix(".mrk.json")
    ours = run.command("landmark", mouse, *options, repeats=3).seconds
    row("`landmark`, a mouse's skull", ours, mice, template.stem, mouse.stem)


def growth(run):
    headings = "Command", "Ten times the", "Time", "Ten times larger", "Ratio", "Target", "Met", "Memory"
    run.table("Ten times the input", *headings)
    model = run.result("build", run.input("cohort-10"), "--template", "template") / "model.frmodel"
    scans, skulls = ("t1.nii.gz", "t1-tenfold.nii.gz"), ("skull-200k.ply", "skull-2M.ply")
    faces, studies = ("face-25k.ply", "face-250k.ply"), ("study-100.frstudy", "study-1000.frstudy")
    for work, what, names, command, *options in (
        ("`fit`", "voxels of a 1 mm T1", scans, "fit"),
        ("`reconstruct`", "200,000 triangles of a skull", skulls, "reconstruct"),
        ("`landmark`", "200,000 triangles of a skull", skulls, "landmark"),
        ("`landmark`", "25,000 triangles of a face", faces, "landmark"),
        ("`skull`", "25,000 triangles of a face", faces, "skull"),
        ("`apply`", "25,000 triangles of a face", faces, "apply", "--model", model),
        ("`build`", "10 faces", ("cohort-10", "cohort-100"), "build", "--template", "template"),
        ("`build --formula` on a study", "100 faces", studies, "build", "--formula", FORMULA),
    ):
        usual, large = (run.command(command, run.input(name), *options) for name in names)
        ratio = at_most(large.seconds / usual.seconds, 12)
        run.row(work, what, duration(usual.seconds), duration(large.seconds), *ratio, memory(large))


def warm_up(run):
    """Python compiles a checkout when it is first run."""
    for checkout in filter(None, (ROOT, run.options.released)):
        run.program(FACERECON[0], "-m", "compileall", "-q", checkout / "FaceReconstructionLib")
