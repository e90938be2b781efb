"""`facerecon convert`: a mesh, a landmark file or a shape model in another format."""

from pathlib import Path

from ..errors import InputError, checked_path
from ..geometry.landmarks import Origin
from ..geometry.units import landmarks_in_millimetres
from ..io.landmarks.files import check_landmark_name, read_landmarks, write_landmarks
from ..io.meshes.reading import MESH_SUFFIXES, read_surface
from ..io.meshes.writing import LOSES_ORDER, check_mesh_name, write_surface
from ..io.models.files import model_in_millimetres, write_surface_model
from ..io.models.statismo import FOREIGN_SUFFIXES
from ..io.output import announcements, check_output_file, claims_file, saving
from ..parameters import public
from ..progress import Progress, silent
from ..verdict import Verdict
from .results.summary import PathLike


@public
@claims_file
def convert(
    source: PathLike, out: PathLike, *, units: str | None = None, progress: Progress = silent
) -> Verdict:
    """Save a mesh, a landmark file or a shape model in another format.

    Args:
        source: The file to read. The ending of its name says its format.
        out: The file to write, likewise. One that is already there is set aside, unless we wrote it.
        units: Those of the source, if not millimetres: `cm`, `m`, `in` or `um`. `out` is in millimetres.
        progress: Called with the fraction done and the current step.

    Returns:
        A verdict whose warnings say what the new format could not hold, and what was set aside.

    Raises:
        InputError: The source cannot be read, or `out` cannot hold such a thing or cannot be written.

    Example:
        ```python
        fr.convert("points.fcsv", "points.mrk.json")
        ```
    """
    source, out = checked_path(source, "source"), checked_path(out, "out")
    check_output_file(out, [source])
    kind = source.suffix.lower()
    with announcements() as notes:
        if kind in (".frmodel", *FOREIGN_SUFFIXES) or source.name.lower().endswith(".h5.json"):
            losses = _convert_model(source, out, units)
        elif kind in MESH_SUFFIXES:
            losses = _convert_mesh(source, out, units)
        else:
            losses = _convert_landmarks(source, out, units)
    progress(1.0, "Done")
    return Verdict().noting([*losses, *notes])


def _convert_model(source: Path, out: Path, units: str | None) -> list[str]:
    if out.suffix.lower() not in (".frmodel", ".h5"):
        raise InputError(f"{out} must end in .frmodel or .h5.")
    model = model_in_millimetres(source, units)
    with saving(out) as draft:
        write_surface_model(draft, model)
    if out.suffix.lower() == ".h5" and (model.landmarks.names or model.trends or model.contrast):
        return ["statismo's layout has no place for landmarks, attributes or groups."]
    return []


def _convert_mesh(source: Path, out: Path, units: str | None) -> list[str]:
    check_mesh_name(out)
    surface = read_surface(source, units)
    with saving(out) as draft:
        write_surface(draft, surface)
    return [LOSES_ORDER] if out.suffix.lower() == ".stl" else []


def _convert_landmarks(source: Path, out: Path, units: str | None) -> list[str]:
    check_landmark_name(out)
    landmarks = landmarks_in_millimetres(read_landmarks(source), units, None)
    with saving(out) as draft:
        write_landmarks(draft, landmarks)
    if out.suffix.lower() != ".tps":
        return []
    estimated = ", and writes estimated ones as missing" if Origin.ESTIMATED in landmarks.origins else ""
    return [f"TPS keeps the order of the points but not their names{estimated}."]
