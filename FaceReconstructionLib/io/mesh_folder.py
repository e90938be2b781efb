"""A folder of meshes that are landmarked one after another."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError, checked_path
from ..geometry.landmarks import Landmarks
from ..geometry.surface import Surface
from .landmarks.files import read_settled_names
from .meshes.reading import read_surface
from .output import replacing
from .subject_folder import read_specimen, surface_subjects

_MARKUPS_SUFFIXES = (".mrk.json", ".fcsv")  # only these tell a skipped point from one not yet reached


class MeshFolder:
    """The meshes in a folder, each with the landmark file beside it, paired as `build` pairs them.

    Args:
        folder: It holds NAME.ply or other meshes, with or without NAME.mrk.json or other landmark files.

    Attributes:
        names: The subjects, in the order of their files' names.

    Raises:
        InputError: The folder holds no mesh, or two of one name.

    Example:
        ```python
        folder = fr.MeshFolder("scans")
        for name in folder.unfinished(point.name for point in fr.landmark_protocol("face")):
            fr.landmark(folder.mesh_file(name), folder.markups_file(name), points=folder.landmarks(name))
        ```
    """

    def __init__(self, folder: str | Path) -> None:
        self._folder = checked_path(folder, "folder")
        self._files = surface_subjects(self._folder)
        self.names = list(self._files)

    def __repr__(self) -> str:
        return f"<MeshFolder: {len(self.names)} meshes in {self._folder}>"

    def mesh_file(self, name: str) -> Path:
        """A subject's mesh file."""
        if name not in self._files:
            raise InputError(f"{self._folder} has no subject {name}.")
        return self._files[name][0]

    def markups_file(self, name: str) -> Path:
        """Where its points are, or would be, in Slicer's format. Another program's file is never that."""
        mesh, found = self.mesh_file(name), self._files[name][1]
        if found is not None and found.name.lower().endswith(_MARKUPS_SUFFIXES):
            return found
        return mesh.with_name(f"{name}.mrk.json")

    def surface(self, name: str) -> Surface:
        """Its mesh, read now."""
        return read_surface(self.mesh_file(name))

    def landmarks(self, name: str) -> Landmarks | None:
        """Its points as they are saved now, in any format; None if it has none."""
        return read_specimen(name, self.mesh_file(name), self._saved(name), with_mesh=False).landmarks

    def unfinished(self, points: Iterable[str]) -> Iterator[str]:
        """The subjects in which one of these points has been neither placed nor skipped."""
        wanted = set(points)
        for name in self.names:
            saved = self._saved(name)
            if saved is None or wanted - read_settled_names(saved):
                yield name

    @contextmanager
    def editing(self, name: str) -> Iterator[Path]:
        """A path to write to, which replaces its `markups_file` only if the block ends well."""
        with replacing(self.markups_file(name)) as draft:
            yield draft

    def _saved(self, name: str) -> Path | None:
        markups = self.markups_file(name)
        return markups if markups.is_file() else self._files[name][1]
