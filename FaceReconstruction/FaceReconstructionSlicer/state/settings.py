"""What is chosen in each panel. It is kept on the module's parameter node."""

from typing import Any, Literal

from .fields import Reference, References, State, Value

Protocol = Literal["face", "skull", "own list", "template"]
SubjectSource = Literal["nodes", "folder"]
Registration = Literal["icp", "distance-map", "hutton"]
Plot = Literal["scores", "groups", "variance", "compactness", "generalisation", "specificity", "allometry"]
Task = Literal["fit", "reconstruct"]
Sex = Literal["female", "male"]
Predictor = Literal["blend", "paysan", "joint", "cca", "markers", "dense-depths"]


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
    formula = Value("", "formulaEdit")
    controls = Value("", "controlsEdit")
    asymmetry = Value(False, "asymmetryCheckBox")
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
    zScores = Value(False, "zScoresCheckBox")
    fitted = Reference("fittedSelector")

    trainCt = Value("", "trainCtEdit")
    trainMr = Value("", "trainMrEdit")
    trainFaces = Value("", "trainFacesEdit")
    trainSkulls = Value("", "trainSkullsEdit")
    trainAttributes = Value("", "trainTableEdit")
    trainBase = Value("", "trainBaseEdit")
    trainOut = Value("", "trainOutEdit")
    trainOwnOnly = Value(False, "ownOnlyCheckBox")


class MRIFittingSettings(State):
    volume = Reference("volumeSelector")
    modelPath = Value("", "modelPathEdit")

    skin = Reference("skinSelector")
    skull = Reference("skullSelector")
    segmentation = Reference("segmentationSelector")
    landmarks = Reference("landmarksSelector")

    start = Reference("startSelector")
    skinPoints = Reference("skinPointsSelector")
    bonePoints = Reference("bonePointsSelector")
    airPoints = Reference("airPointsSelector")
    mask = Reference("maskSelector")

    exportNifti = Value(False, "exportNiftiCheckBox")
    exportTissues = Value(True, "exportTissuesCheckBox")
    exportPseudoCt = Value(False, "exportPseudoCtCheckBox")
    exportMne = Value(False, "exportMneCheckBox")
    exportElectrodes = Value(False, "exportElectrodesCheckBox")
    exportDicom = Value(False, "exportDicomCheckBox")
    exportFolder = Value("", "exportFolderEdit")

    cases = Value("", "casesEdit")
    results = Value("", "resultsEdit")
    task = Value[Task]("fit", "taskComboBox")
    scheduler = Value("", "schedulerEdit")


class ReconstructionSettings(State):
    input = Reference("inputSelector")
    segment = Value("")  # its id, or empty for all that are bone
    mandible = Reference("mandibleSelector")
    exclude = Reference("excludeSelector")
    landmarks = Reference("landmarksSelector")
    trueFace = Reference("trueFaceSelector")

    sex = Value[Sex | None](None, "sexComboBox")
    ageStated, age = Value(False, "ageCheckBox"), Value(45.0, "ageSlider")
    ageSpread = Value(0, "ageSpreadSpinBox")
    weightStated, weight = Value(False, "weightCheckBox"), Value(72.0, "weightSlider")
    heightStated, height = Value(False, "heightCheckBox"), Value(170.0, "heightSlider")
    others = Value("", "othersEdit")
    method = Value[Predictor]("blend", "methodComboBox")
    seed = Value(0, "seedSpinBox")  # 0 is the likeliest face
    portrait, dentures = Value(True, "portraitCheckBox"), Value(True, "denturesCheckBox")

    modelPath = Value("", "modelPathEdit")
    depths = Value("", "depthsEdit")
    face = Reference("faceSelector")
    completedSkull = Reference("skullSelector")
    scannedFace = Reference("scanSelector")

    def shaping(self) -> dict[str, Any]:
        """As keywords of the Logic's `reshape`."""
        ages = max(self.age - self.ageSpread, 0), self.age + self.ageSpread
        return {
            "sex": self.sex,
            "age": (ages if self.ageSpread else self.age) if self.ageStated else None,
            "weight": self.weight if self.weightStated else None,
            "height": self.height if self.heightStated else None,
            "attributes": self.others,
            "method": self.method,
            "seed": self.seed or None,
            "dentures": self.dentures,
        }


SETTINGS: dict[str, type[State]] = {
    "Landmarking": LandmarkingSettings,
    "ModelBuilding": ModelBuildingSettings,
    "MRIFitting": MRIFittingSettings,
    "Reconstruction": ReconstructionSettings,
}
