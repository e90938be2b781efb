"""The parts of Model Building's panel that explore a study: its subjects, attributes, groups and plots."""

from __future__ import annotations

import math
from typing import Any

from slicer.i18n import tr as _

import FaceReconstructionLib as fr

from ..scene.plots import SELECTED, chosenSubject, showChart
from ..state.fields import Node
from ..state.nodes import AsymmetryMap, ShapeState
from ..state.settings import ModelBuildingSettings
from .effects_text import effectsText
from .panel import Panel

_SLIDER_STEPS = 50
_ASYMMETRY_MAPS: tuple[AsymmetryMap | None, ...] = (None, "directional", "fluctuating")


class StudyControls:
    def __init__(self, panel: Panel) -> None:
        self._panel, self._ui, self._logic = panel, panel.ui, panel.logic
        self._settings: ModelBuildingSettings = panel.settings
        self._listed: tuple[Any, Any] = (None, None)  # the model and the study that the lists show
        self._names: list[str] = []
        self._chart: Node | None = None
        self._plotView: Any = None
        ui = self._ui
        ui.subjectList.connect("currentRowChanged(int)", self._showRow)
        ui.attributeComboBox.connect("currentIndexChanged(int)", self._chooseAttribute)
        ui.attributeSlider.connect("valueChanged(double)", self._slideAttribute)
        ui.placeSlider.connect("valueChanged(double)", self._slidePlace)
        ui.firstGroupComboBox.connect("currentIndexChanged(int)", lambda index: self._chooseGroup(0, index))
        ui.secondGroupComboBox.connect("currentIndexChanged(int)", lambda index: self._chooseGroup(1, index))
        ui.asymmetryComboBox.addItems([_("None"), _("Directional"), _("Fluctuating")])
        ui.asymmetryComboBox.connect("currentIndexChanged(int)", self._chooseAsymmetry)
        panel.onClick(ui.heatMapCheckBox, self._colour)
        panel.onClick(ui.significantCheckBox, self._colour)
        panel.onClick(ui.plotButton, self._plot)

    @property
    def _shape(self) -> Node:
        return self._settings.shape

    def release(self) -> None:
        if self._plotView is not None:
            self._plotView.disconnect(SELECTED, self._pointsChosen)
        self._chart = self._plotView = None

    def refresh(self, model: fr.SurfaceModel | None) -> None:
        study = self._logic.studyOf(self._shape) if model and self._logic.hasStudy(self._shape) else None
        ui, allow, state = self._ui, self._panel.allow, ShapeState(self._shape)
        groups = model and (model.contrast or model.comparison)
        with self._panel.quietly():
            if self._listed != (model, study):
                self._listed = model, study
                self._fillLists(model, study)
            self._showAttribute(model)
            self._showGroups(groups.labels if groups else ())
            ui.placeSlider.value = state.place or 0
            ui.heatMapCheckBox.checked = bool(groups and state.difference)
            ui.significantCheckBox.checked = state.significantOnly
            ui.asymmetryComboBox.currentIndex = _ASYMMETRY_MAPS.index(state.asymmetry)
        built = (model, _("Build or load a model first."))
        hasStudy = (study, _("Build a model or load a study first."))
        grouped = (groups, _("Build with a table that has two or more groups first."))
        allow(ui.attributeComboBox, built)
        allow(
            ui.attributeSlider,
            built,
            (ui.attributeComboBox.currentIndex > 0, _("Choose an attribute first.")),
        )
        allow(ui.placeSlider, built, grouped)
        allow(ui.heatMapCheckBox, built, grouped)
        allow(
            ui.significantCheckBox,
            (model and model.comparison, _("Build with groups, or update the statistics, first.")),
            (state.difference, _("Tick the heat map first.")),
        )
        measured = (study and study.asymmetry, _("Tick Measure asymmetry, and update the statistics."))
        allow(ui.asymmetryComboBox, hasStudy, measured)
        plot = self._settings.plot
        allow(ui.plotButton, hasStudy, grouped if plot == "groups" else hasStudy)
        ui.scoreModesFrame.visible = plot == "scores"

    def _fillLists(self, model: fr.SurfaceModel | None, study: fr.Study | None) -> None:
        ui, self._names = self._ui, []
        ui.subjectList.clear()
        ui.attributeComboBox.clear()
        ui.attributeComboBox.addItems([_("None"), *(trend.name for trend in (model.trends if model else ()))])
        groups = model and (model.contrast or model.comparison)
        ui.groupsLabel.text = groups.summary if groups else ""
        ui.effectsLabel.text = effectsText(model, study) if model else ""
        for box in (ui.firstGroupComboBox, ui.secondGroupComboBox):
            box.clear()
            box.addItems(list(groups.labels) if groups else [])
        reviews = study.worst_first() if study else []
        self._names = [review.name for review in reviews]
        whole = _("{name}: {residual:.3f} mm off, {coverage:.0%} covered, {outlier:.1f} SD")
        leftOut = _("{name}: left out")
        ui.subjectList.addItems(
            [(leftOut if math.isnan(one.size) else whole).format(**vars(one)) for one in reviews]
        )

    def _showGroups(self, labels: tuple[str, ...]) -> None:
        ui, pair = self._ui, self._pair(labels)
        ui.placeLabel.text = "{} - {}:".format(*(labels[i] for i in pair)) if labels else _("Between groups:")
        for box, index in zip((ui.firstGroupComboBox, ui.secondGroupComboBox), pair, strict=True):
            box.visible, box.currentIndex = len(labels) > 2, index

    def _pair(self, labels: tuple[str, ...]) -> list[int]:
        """The places among the labels of the two groups on the line."""
        spelt, chosen = [label.casefold() for label in labels], ShapeState(self._shape).between
        return [spelt.index(label.casefold()) for label in chosen] if chosen and labels else [0, 1]

    def _showAttribute(self, model: fr.SurfaceModel | None) -> None:
        ui, chosen = self._ui, ShapeState(self._shape).attribute
        ui.attributeLabel.text = ""
        if model is None or not chosen:
            ui.attributeComboBox.currentIndex = 0
            return
        ((name, value),) = chosen.items()
        trend, slider = model.trend(name), ui.attributeSlider
        ui.attributeComboBox.currentIndex = 1 + model.trends.index(trend)
        step = (trend.high - trend.low) / _SLIDER_STEPS
        slider.decimals = max(0, 1 - math.floor(math.log10(step or 1)))  # two digits of a step
        slider.minimum, slider.maximum = min(trend.low, slider.maximum), trend.high
        slider.minimum, slider.singleStep, slider.value = trend.low, step, trend.number(value)
        ends = ""
        if trend.labels:
            ends = _("0 is {first}, 1 is {second}. ").format(first=trend.labels[0], second=trend.labels[1])
        ui.attributeLabel.text = ends + _("It explains {share:.1%} of the variance; p = {p:.3f}.").format(
            share=trend.explained, p=trend.p_value
        )

    def _isUsers(self) -> bool:
        return not self._panel.restoring and self._logic.hasModel(self._shape)

    def _showRow(self, row: int) -> None:
        if self._isUsers() and row >= 0:
            with self._panel.explainingErrors():
                self._logic.showSubject(self._shape, self._names[row])

    def _chooseAttribute(self, index: int) -> None:
        if self._isUsers():
            trend = self._logic.modelOf(self._shape).trends[index - 1] if index > 0 else None
            self._logic.showShape(
                self._logic.setAttribute(self._shape, trend and trend.name, trend and trend.mean)
            )
            self._panel.refresh()

    def _slideAttribute(self, value: float) -> None:
        if self._isUsers() and self._ui.attributeComboBox.currentIndex > 0:
            self._logic.showShape(
                self._logic.setAttribute(self._shape, self._ui.attributeComboBox.currentText, value)
            )

    def _slidePlace(self, place: float) -> None:
        if self._isUsers():
            self._logic.showShape(self._logic.setPlace(self._shape, place))

    def _chooseGroup(self, end: int, index: int) -> None:
        """Choosing the group that is at the other end swaps them."""
        if self._isUsers() and index >= 0:
            labels = self._logic.modelOf(self._shape).groups().labels
            pair = self._pair(labels)
            pair = pair[::-1] if index == pair[1 - end] else pair
            pair[end] = index
            self._logic.showShape(self._logic.setGroups(self._shape, *(labels[one] for one in pair)))
            self._panel.refresh()

    def _chooseAsymmetry(self, index: int) -> None:
        if self._isUsers():
            self._logic.showShape(self._logic.setAsymmetryMap(self._shape, _ASYMMETRY_MAPS[index]))
            self._panel.refresh()

    def _colour(self) -> None:
        wanted, significantOnly = self._ui.heatMapCheckBox.checked, self._ui.significantCheckBox.checked
        self._logic.showShape(self._logic.setHeatMap(self._shape, wanted, significantOnly))

    def _plot(self) -> None:
        settings = self._settings
        self.release()
        self._chart = self._logic.plot(self._shape, settings.plot, (settings.modeAcross, settings.modeUp))
        self._plotView = showChart(self._chart)
        if self._plotView is not None:
            self._plotView.connect(SELECTED, self._pointsChosen)

    def _pointsChosen(self, seriesIds: Any, selections: Any) -> None:
        name = chosenSubject(seriesIds, selections, self._chart)
        if name in self._names:
            with self._panel.quietly():
                self._ui.subjectList.currentRow = self._names.index(name)
            self._showRow(self._names.index(name))
