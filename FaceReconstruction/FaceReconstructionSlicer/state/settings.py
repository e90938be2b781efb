"""What is chosen in each panel. It is kept on the module's parameter node."""

from typing import Literal

from .fields import Reference, References, State, Value

Protocol = Literal["face", "skull", "own list", "template"]
SubjectSource = Literal["nodes", "folder"]
Registration = Literal["icp", "distance-map", "hutton"]
Plot = Literal["scores", "groups", "variance", "compactness", "generalisation", "specificity"]


class LandmarkingSettings(State):
    surface = Reference("surfaceSelector")
    protocol = Value[Protocol]("face", "protocolComboBox")
    ownList = Value("", "ownListEdit")
    template = Reference("templateSelector")
    templatePoints = Reference("templatePointsSelector")
    folder = Value("", "folderEdit")
    modelPath = Value("", "modelPathEdit")


class ModelBuildingSettings(State):
    subjectsFrom = Value[SubjectSource]("nodes", "sourceComboBox")
    surfaces = References("surfacesSelector")
    pointLists = References("pointListsSelector")
    folder = Value("", "folderEdit")
    template = Value("", "templateEdit")
    method = Value[Registration]("icp", "methodComboBox")
    growingRounds = Value(0, "growSpinBox")
    landmarksOnly = Value(False, "landmarksOnlyCheckBox")

    attributes = Value("", "attributesEdit")
    groups = Value("", "groupsEdit")
    covariates = Value("", "covariatesEdit")
    person = Value("", "personEdit")
    modeCount = Value(0, "modeCountSpinBox")  # 0 leaves it to the variance
    removeSize = Value(False, "removeSizeCheckBox")
    smooth = Value(False, "smoothCheckBox")
    symmetric = Value(False, "symmetricCheckBox")
    trim = Value(False, "trimCheckBox")

    shape = Reference("shapeSelector")
    firstMode = Value(1, "firstModeSpinBox")
    plot = Value[Plot]("scores", "plotComboBox")
    modeAcross = Value(1, "acrossSpinBox")
    modeUp = Value(2, "upSpinBox")

    target = Reference("targetSelector")
    targetPoints = Reference("targetPointsSelector")
    targetCovariates = Value("", "statedEdit")
    complete = Value(False, "completeCheckBox")
    fitted = Reference("fittedSelector")

    trainCt = Value("", "trainCtEdit")
    trainMr = Value("", "trainMrEdit")
    trainFaces = Value("", "trainFacesEdit")
    trainSkulls = Value("", "trainSkullsEdit")
    trainAttributes = Value("", "trainTableEdit")
    trainBase = Value("", "trainBaseEdit")
    trainOut = Value("", "trainOutEdit")
    trainOwnOnly = Value(False, "ownOnlyCheckBox")


SETTINGS: dict[str, type[State]] = {
    "Landmarking": LandmarkingSettings,
    "ModelBuilding": ModelBuildingSettings,
}
