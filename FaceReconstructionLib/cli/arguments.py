"""The commands and their options. Each option is named as the library function's parameter."""

import argparse
from typing import NoReturn

from .. import __version__
from ..errors import InputError
from ..lists import EXPORT_NAMES, METHOD_NAMES, names_in, number_or_range, values_in
from ..models.sex import SEXES, sex_named


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def _whole_numbers(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list such as 10,25") from None


def _sex(text: str) -> str:
    return sex_named(text) or text


def _worker_options(command: argparse.ArgumentParser, cluster: bool = True) -> None:
    command.add_argument(
        "--workers", type=int, metavar="N", help="processes (default: one per core, up to 8)"
    )
    if cluster:
        command.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster to use in their place")


def _scan_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--modality",
        type=str.lower,
        choices=["ct", "mr"],
        help="what the scan is (default: as its header says, or else as its image shows)",
    )
    _series_option(command)


def _series_option(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--series",
        "--frame",
        metavar="N",
        help="which series of a DICOM folder, or which frame of a 4D file, from 1",
    )


def _units_option(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--units",
        type=str.lower,
        metavar="UNIT",
        help="of the meshes, if not mm: cm, m, in or um; results are in mm",
    )


def _export_option(command: argparse.ArgumentParser, name: str, more: str = "") -> None:
    kinds = f"files for other programs, with commas: {', '.join(EXPORT_NAMES)}{more}"
    command.add_argument(name, type=names_in, default=(), required=name == "--to", metavar="LIST", help=kinds)


def _reconstruct_options(reconstruct: argparse.ArgumentParser) -> None:
    reconstruct.add_argument("skull", metavar="SKULL", help="a mesh in any pose, a label map or a CT")
    person = reconstruct.add_argument_group("what is known of the person").add_argument
    person("--sex", type=_sex, choices=SEXES)
    person("--age", type=number_or_range, metavar="YEARS", help="a number, or a range such as 30-45")
    person("--weight", type=float, metavar="KG")
    person("--height", type=float, metavar="CM")
    person(
        "--attributes", type=values_in, metavar="NAME=VALUE,...", help="others that your own model has learnt"
    )
    skull = reconstruct.add_argument_group("the skull").add_argument
    skull(
        "--labels",
        type=_whole_numbers,
        default=(),
        metavar="N,N",
        help="which values of a label map are bone",
    )
    skull("--mandible", metavar="MESH", help="one scanned apart, in any pose")
    skull(
        "--exclude", metavar="REGION", help="what to ignore: a label map, a closed mesh, or a box (.mrk.json)"
    )
    skull("--landmarks", metavar="FILE", help="named points, such as nasion, to fit by and measure from")
    _scan_options(reconstruct)
    _units_option(reconstruct)
    face = reconstruct.add_argument_group("the face").add_argument
    face("--method", choices=METHOD_NAMES, default=METHOD_NAMES[0], help="default: %(default)s")
    face("--depths", metavar="CSV", help="tissue depths for the pegs, and for the method markers")
    face("--true-face", metavar="MESH", help="in the skull's frame, to measure the error")
    face("--samples", type=int, default=0, metavar="N", help="also write so many plausible faces")
    face("--seed", type=int, default=0, help="that of the first sample")
    face("--no-dentures", dest="dentures", action="store_false", help="in the portrait of a toothless skull")
    face("--no-portrait", dest="portrait", action="store_false", help="leave the portrait out")


def _build_options(build: argparse.ArgumentParser) -> None:
    build.add_argument(
        "subjects",
        metavar="FOLDER",
        help="meshes, with or without landmarks; or landmark files, a .tps or a .frstudy",
    )
    matching = build.add_argument_group("correspondence").add_argument
    matching("--template", metavar="NAME", help="whose mesh to use (default: the most typical subject's)")
    matching(
        "--method", choices=["icp", "distance-map", "hutton"], default="icp", help="default: %(default)s"
    )
    matching("--grow", type=int, default=0, metavar="N", help="rounds of fitting the model to its own scans")
    matching("--landmarks-only", action="store_true", help="leave the meshes out")
    matching("--fresh", action="store_true", help="register everyone again, even if DIR has an earlier build")
    matching(
        "--mesh-format",
        type=str.lower,
        choices=["ply", "obj", "vtk", "vtp", "stl"],
        default="ply",
        help="of the corresponded meshes (default: %(default)s)",
    )
    _worker_options(build)
    _units_option(build)
    model = build.add_argument_group("the model").add_argument
    model("--modes", type=int, metavar="N", help="default: enough for 98%% of the variance")
    model("--remove-size", action="store_true", help="scale all subjects to one centroid size")
    model("--smooth", action="store_true", help="add smooth modes for shapes that no subject had")
    model("--symmetric", action="store_true", help="model only what left and right share")
    model(
        "--trim",
        type=float,
        nargs="?",
        const=0.0,
        metavar="MM",
        help="drop what any scan misses by this far (default: 20 for a head)",
    )
    statistics = build.add_argument_group("statistics").add_argument
    statistics("--attributes", metavar="CSV", help="table of id and any attributes")
    statistics("--groups", metavar="COLUMN", help="the groups to compare (default: the first such column)")
    statistics(
        "--covariates", type=names_in, default=(), metavar="A,B", help="columns, or size, to adjust for"
    )
    statistics(
        "--person", metavar="COLUMN", help="which scans are of one person (default: a column named person)"
    )
    statistics("--formula", metavar="TERMS", help='a Procrustes ANOVA, such as "size * diet"')
    statistics("--controls", metavar="COLUMN=VALUE", help="who gives the normal range for apply, or: all")
    statistics("--asymmetry", action="store_true", help="measure directional and fluctuating asymmetry")


def _landmark_options(landmark: argparse.ArgumentParser) -> None:
    landmark.add_argument("surface", metavar="SURFACE", help="a mesh in any pose")
    landmark.add_argument("--out", required=True, metavar="FILE", help=".mrk.json, .fcsv, .csv or .tps")
    landmark.add_argument("--template", metavar="MESH", help="the same anatomy, with landmarks")
    landmark.add_argument("--template-landmarks", metavar="FILE")
    landmark.add_argument(
        "--points", metavar="FILE", help="points that you placed: they stay, and guide the rest"
    )
    landmark.add_argument(
        "--texture-points", metavar="CSV", help="the same, as name, x, y in the pixels of an OBJ's image"
    )
    _units_option(landmark)
    landmark.add_argument("--kind", choices=["face", "skull"], help="default: told from the surface")


def parser() -> argparse.ArgumentParser:
    root = _Parser(prog="facerecon", description="Skull and skin from a head scan, and a face from a skull.")
    root.add_argument("--version", action="version", version=__version__)
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, out: bool = True, model: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if out:
            sub.add_argument("--out", required=True, metavar="DIR", help="folder for the results")
        if model:
            sub.add_argument("--model", metavar="FILE", help="a model to use in place of the starter model")
        return sub

    def cohort_options(sub: argparse.ArgumentParser) -> None:
        sub.add_argument("--ct", metavar="DIR", help="folder of head CTs, in HU")
        sub.add_argument("--mr", metavar="DIR", help="folder of head T1s")
        sub.add_argument(
            "--attributes", metavar="CSV", help="table of id, sex, age, weight_kg, height_cm and any others"
        )

    demo = command("demo", "fit a generated MR and predict a face from its skull", out=False)
    demo.add_argument("--out", default="facerecon-demo", metavar="DIR", help="default: %(default)s")
    demo.add_argument("--seed", type=int, default=0, help="chooses the generated head")

    fit = command("fit", "fit skin and skull to a head MR or CT")
    fit.add_argument("volume", metavar="VOLUME", help="NRRD, NIfTI, MHA, MGZ, Analyze, MINC or DICOM")
    _scan_options(fit)
    fit.add_argument("--stl", action="store_true", help="also write skull.stl, watertight for printing")
    _export_option(fit, "--export")
    correction = fit.add_argument_group("corrections").add_argument
    correction(
        "--start", metavar="POINTS", help="a landmark file of the nasion, the right ear and the left ear"
    )
    correction("--skin-points", metavar="POINTS", help="points on the true skin")
    correction("--bone-points", metavar="POINTS", help="points on the true inner or outer surface of bone")
    correction("--air-points", metavar="POINTS", help="points in a sinus or other air that was missed")
    correction(
        "--mask", metavar="REGION", help="what to ignore: a label map, a closed mesh, or a box (.mrk.json)"
    )
    correction("--previous", metavar="DIR", help="an earlier fit, to change only where it is corrected")

    measure = command("measure", "measure a fit again after editing its segmentation", out=False)
    measure.add_argument("folder", metavar="DIR", help="what fit wrote")
    measure.add_argument("--segmentation", metavar="FILE", help="default: the one in DIR")

    export = command("export", "write a fit, as you have edited it, for other programs", out=False)
    export.add_argument("folder", metavar="DIR", help="what fit wrote; the new files go there too")
    _export_option(export, "--to")
    export.add_argument(
        "--scan", metavar="VOLUME", help="the one that was fitted; all but nifti and electrodes need it"
    )
    _series_option(export)

    _reconstruct_options(command("reconstruct", "predict a face from a skull"))

    skull = command("skull", "predict a skull from a surface scan of a face")
    skull.add_argument("face", metavar="FACE", help="a mesh in any pose")
    _units_option(skull)
    skull.add_argument("--method", choices=["joint", "paysan"], default="joint", help="default: %(default)s")

    _build_options(
        command("build", "build a shape model and its statistics from meshes or landmarks", model=False)
    )
    _landmark_options(
        command("landmark", "place landmarks on a face, a skull or, from a template, anything", out=False)
    )

    apply = command("apply", "fit a built model to a new subject, complete it and score it", model=False)
    apply.add_argument(
        "subject", metavar="SURFACE", help="a mesh or, for a model of landmarks alone, a landmark file"
    )
    apply.add_argument(
        "--model", required=True, metavar="FILE", help="the model.frmodel that build wrote, or a statismo .h5"
    )
    _units_option(apply)
    apply.add_argument("--landmarks", metavar="FILE", help="any of the model's landmarks on the mesh")
    apply.add_argument(
        "--covariates", type=values_in, metavar="age=40,...", help="those that the groups were adjusted for"
    )

    train = command("train", "learn a head model from your own heads; run it again to resume")
    cohort_options(train)
    for kind in ("faces", "skulls"):
        train.add_argument(
            f"--{kind}", metavar="DIR", help=f"folder of meshes of {kind}, or a shape model of them"
        )
    train.add_argument(
        "--own-only", action="store_true", help="learn from these people alone, not on top of the model's"
    )
    train.add_argument(
        "--card", metavar="FILE", help="text to keep in the model: its data, credits and licence"
    )
    train.add_argument("--hold-out", action="store_true", help="keep a fifth of the people out, for evaluate")
    guided = train.add_argument_group("starting from no model").add_argument
    guided("--guide-head", metavar="DIR", help="the ICT-FaceKit model")
    guided("--guide-skull", metavar="DIR", help="the BodyParts3D cranium and mandible")
    guided("--rounds", type=int, default=3, metavar="N", help="default: %(default)s")
    _units_option(train)
    _worker_options(train)

    evaluate = command("evaluate", "cross-validate a trained model, or measure one on other scans")
    evaluate.add_argument("--trained", metavar="DIR", help="what train wrote, to cross-validate")
    cohort_options(evaluate)
    evaluate.add_argument(
        "--pair", nargs=2, default=(), metavar=("MR", "CT"), help="registered scans of one head"
    )
    evaluate.add_argument(
        "--all", dest="everyone", action="store_true", help="use every scan, not the held-out fifth"
    )
    _worker_options(evaluate, cluster=False)

    batch = command("batch", "fit or reconstruct many cases; run it again to resume")
    batch.add_argument("cases", metavar="CASES", help="a folder, a BIDS tree, or a table of id and path")
    batch.add_argument("--task", choices=["fit", "reconstruct"], default="fit", help="default: %(default)s")
    batch.add_argument("--attributes", metavar="CSV", help="what is known of each case, for reconstruct")
    batch.add_argument("--no-portrait", dest="portrait", action="store_false", help="for reconstruct")
    _scan_options(batch)
    _units_option(batch)
    _export_option(batch, "--export", "; for a BIDS tree also bids")
    _worker_options(batch)

    convert = command(
        "convert", "save a mesh, landmarks or a shape model in another format", out=False, model=False
    )
    convert.add_argument("source", metavar="FILE")
    convert.add_argument("--out", required=True, metavar="FILE", help="its ending says the format")
    _units_option(convert)

    command("info", "describe a model", out=False)
    return root
