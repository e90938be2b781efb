"""What each kind of node that we make remembers."""

from __future__ import annotations

from typing import Any, Literal

import FaceReconstructionLib as fr

from .fields import Reference, References, State, Value

FitMap = Literal["uncertainty", "supported", "thickness", "tissue_depth"]
AsymmetryMap = Literal["directional", "fluctuating"]
FaceMap = Literal["uncertainty", "error", "inferred"]


def _verdict(stored: dict[str, Any]) -> fr.Verdict:
    return fr.Verdict(stored["quality"], tuple(stored["warnings"]))


def _measurements(stored: list[dict[str, Any]]) -> tuple[fr.Measurement, ...]:
    return tuple(fr.Measurement(**one) for one in stored)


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
    between = Value[list[str] | None](None)  # those groups' labels; None for the first two
    significantOnly = Value(False)
    asymmetry = Value[AsymmetryMap | None](None)  # what it is coloured by otherwise
    links = Reference()  # the wireframe and the vectors of a shape of landmarks
    scans, folder = References(), Value[str | None](None)  # where the subjects came from
    subject, subjectScan = Reference(), Reference()  # shown in its place


class SurfaceFitState(ResultState):
    """A shape model fitted to a new subject."""

    modes = Value[list[float]]([])
    group = Value[Any](None)  # the fields of its class, for scripts to read
    deviation = Value[dict[str, float] | None](None)  # its score and percentile against the controls


class CaseState(ResultState):
    case = Value[str | None](None)  # of a batch; the next case that is opened takes its place


class FittedState(CaseState):
    """The skin or the skull of a fit. The skull holds what is true of both."""

    map = Value[FitMap | None](None)
    modelPath = Value("")
    corrected = Value(False)  # whether it has been fitted again
    estimated = Value["fr.Attributes | None"](None, read=lambda stored: fr.Attributes(**stored))
    details = Value[dict[str, Any]]({})  # what else result.json says of the scan


class SegmentationState(CaseState):
    """A fit's segmentation."""

    skin, skull, landmarks = Reference(), Reference(), Reference()
    fingerprint = Value("")  # of its segments as the fit left them
    measurements = Value["tuple[fr.Measurement, ...]"]((), read=_measurements)
    table = Reference(storedAs="measurements")
    uncovered = Value[list[str] | None](None)  # the measurements to which the fit gave no value


class FaceState(ResultState):
    """A predicted face."""

    skull, model, trueFace, pegs = Reference(), Reference(), Reference(), Reference()
    portrait, dentures = Reference(), Value(True)
    notes = Value[list[str]]([])  # on what the portrait did to the jaws
    stated = Value[dict[str, Any]]({})
    method = Value("blend")
    depths = Value[dict[str, float] | None](None)
    seed = Value[int | None](None)
    map = Value[FaceMap | None](None)
    assumed = Value[list[str]]([])
    meanError = Value[float | None](None)  # mm from the true face, while it is coloured by that


class CompletedSkullState(ResultState):
    bone, points, table = Reference(), Reference(), Reference()
    # The fields of an `fr.Craniometry`: as the fit found it, and with the points that the user has moved.
    found, measured = Value[dict[str, Any] | None](None), Value[dict[str, Any] | None](None)
    rows, sex = Value[list[list[str]]]([]), Value("")  # what the panel says of it
    evidence = Value[dict[str, Any] | None](None)


class GivenBoneState(State):
    """The hidden copy of the bone that a skull was completed from."""

    anchors = Value[list[list[float]]]([])  # where some of that skull's vertices were at the time


class MarkedState(State):
    defaced = Value[bool | None](None)  # None on a model that we have not marked
    inferred = Value("")  # only in scenes of release 0.1: a bit for each vertex, in hexadecimal


class StoredModelState(State):
    """A text node that holds a model file."""

    digest = Value("")
    surfaceModel = Value(False, read=bool)


class PaletteState(State):
    signed = Value[bool | None](None)  # None on a colour table that is not ours
