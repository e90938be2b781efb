"""The parts of Model Building's panel that explore a study: its subjects, attributes, groups and plots."""

from __future__ import annotations

import math
from typing import Any

from slicer.i18n import tr as _

import FaceReconstructionLib as fr

from ..scene.plots import SELECTED, chosenSubject, showChart
from ..state.fields import Node
from ..state.nodes import ShapeState
from ..state.settings import ModelBuildingSettings
from .panel import Panel

_SLIDER_STEPS = 50


class StudyControls:
    def __init__(self, panel: Panel) -> None:
        self._panel, self._ui, self._logic = panel, panel.ui, panel.logic
        self._settings: ModelBuildingSettings = panel.settings
        self._listed: tuple[Any, Any] = (None, None)  # the model and the study that the lists show
        self._names: list[str] = []
        self._chart: Node | None = None
        self._plotView: Any = None
        ui, logic = self._ui, self._logic
        ui.subjectList.connect("currentRowChanged(int)", self._showRow)
        ui.attributeComboBox.connect("currentIndexChanged(int)", self._chooseAttribute)
        ui.attributeSlider.connect("valueChanged(double)", self._slideAttribute)
        ui.placeSlider.connect("valueChanged(double)", self._slidePlace)
        panel.onClick(
            ui.heatMapCheckBox,
            lambda: logic.showShape(logic.setHeatMap(self._shape, ui.heatMapCheckBox.checked)),
        )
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
        ui, allow, contrast = self._ui, self._panel.allow, model and model.contrast
        with self._panel.quietly():
            if self._listed != (model, study):
                self._listed = model, study
                self._fillLists(model, study)
            self._showAttribute(model)
            ui.placeSlider.value = ShapeState(self._shape).place or 0
            ui.heatMapCheckBox.checked = bool(contrast and ShapeState(self._shape).difference)
        built = (model, _("Build or load a model first."))
        hasStudy = (study, _("Build a model or load a study first."))
        grouped = (contrast, _("Build with a table that has two groups first."))
        allow(ui.attributeComboBox, built)
        allow(
            ui.attributeSlider,
            built,
            (ui.attributeComboBox.currentIndex > 0, _("Choose an attribute first.")),
        )
        allow(ui.placeSlider, built, grouped)
        allow(ui.heatMapCheckBox, built, grouped)
        plot = self._settings.plot
        allow(ui.plotButton, hasStudy, grouped if plot == "groups" else hasStudy)
        ui.scoreModesFrame.visible = plot == "scores"

    def _fillLists(self, model: fr.SurfaceModel | None, study: fr.Study | None) -> None:
        ui, self._names = self._ui, []
        ui.subjectList.clear()
        ui.attributeComboBox.clear()
        ui.attributeComboBox.addItems([_("None"), *(trend.name for trend in (model.trends if model else ()))])
        ui.groupsLabel.text, ui.placeLabel.text = "", _("Between groups:")
        if model is None:
            return

        if model.contrast is not None:
            ui.groupsLabel.text = model.contrast.summary
            ui.placeLabel.text = "{} - {}:".format(*model.contrast.labels)
        reviews = study.worst_first() if study else []
        self._names = [review.name for review in reviews]
        whole = _("{name}: {residual:.3f} mm off, {coverage:.0%} covered, {outlier:.1f} SD")
        leftOut = _("{name}: left out")
        ui.subjectList.addItems(
            [(leftOut if math.isnan(one.size) else whole).format(**vars(one)) for one in reviews]
        )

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
