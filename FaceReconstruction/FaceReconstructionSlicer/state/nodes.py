"""What each kind of node that we make remembers."""

from typing import Any

import FaceReconstructionLib as fr

from .fields import Reference, References, State, Value


def _verdict(stored: dict[str, Any]) -> fr.Verdict:
    return fr.Verdict(stored["quality"], tuple(stored["warnings"]))


class ResultState(State):
    source = Reference()  # the node that it was made from
    verdict = Value[fr.Verdict | None](None, read=_verdict)

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.verdict.warnings if self.verdict else ()


class LandmarkedState(ResultState):
    """A surface that is being landmarked, or its point list."""

    fromFolder = Value(False)  # it is saved there, so the next subject may take its place


class ShapeState(ResultState):
    """A model node that shows one shape of a shape model."""

    model, study = Reference(), Reference()
    modes = Value[list[float] | None](None)  # in SD; None on a node that is no shape and no fit
    attribute = Value[dict[str, float]]({})
    place = Value[float | None](None)  # between two groups, whose means are at -1 and +1
    difference = Value(False)  # whether it is coloured by the difference between them
    scans, folder = References(), Value[str | None](None)  # where the subjects came from
    subject, subjectScan = Reference(), Reference()  # shown in its place


class SurfaceFitState(ResultState):
    """A shape model fitted to a new subject."""

    modes = Value[list[float]]([])
    group = Value[Any](None)  # the fields of its class, for scripts to read


class StoredModelState(State):
    """A text node that holds a model file."""

    digest = Value("")
    surfaceModel = Value(False, read=bool)


class PaletteState(State):
    signed = Value[bool | None](None)  # None on a colour table that is not ours
