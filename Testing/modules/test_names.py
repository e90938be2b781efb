"""Every Slicer, CTK and Qt name in the modules exists in the real application, on paths that run or not."""

import ast
from pathlib import Path
from xml.etree import ElementTree

import pytest
import slicer
from slicer_host.api import API, members
from slicer_host.application import MODULES

FOLDER = Path(__file__).parents[2] / "FaceReconstruction"
SHARED = sorted(FOLDER.glob("*/**/*.py"))
needs_the_list = pytest.mark.skipif(API is None, reason="slicer-api.json is absent, so names are not checked")


def form_of(name):
    return ElementTree.parse(FOLDER / "Resources" / "UI" / f"{name}.ui").getroot()


def has(class_name, name):
    properties, _, names = members(class_name)
    return name in properties or name in names


def is_known(path, keywords, widgets):
    match path:
        case ["qt", class_name, *rest]:
            return class_name in API["qt_classes"] and (not rest or has(class_name, rest[0]))
        case ["ctk", class_name, *_]:
            return class_name in API["classes"]
        case ["slicer", "app", name, *_]:
            return has("qSlicerApplication", name)
        case ["slicer", "util", name, *_]:
            util = API["python"]["slicer.util"]
            parameters = [parameter.rstrip("=") for parameter in util["functions"].get(name, [])]
            if name.endswith("Display"):  # other keywords are set as properties of the message box
                keywords = [keyword for keyword in keywords if not has("QMessageBox", keyword)]
            return name in util["classes"] or (name in util["functions"] and set(keywords) <= set(parameters))
        case ["slicer", "mrmlScene", name, *_]:
            return hasattr(slicer.vtkMRMLScene, name)
        case ["slicer", name, *rest] if name.startswith("vtk"):
            return hasattr(slicer, name) and (not rest or hasattr(getattr(slicer, name), rest[0]))
        case ["slicer", name]:
            return name in ("app", "util", "mrmlScene", "modules")
        case ["SampleData", class_name, name]:
            parameters = API["python"]["SampleData"]["classes"][class_name]["methods"][name]
            return set(keywords) <= {parameter.rstrip("=") for parameter in parameters}
        case ["self", "ui", widget, *rest] | ["ui", widget, *rest]:
            return widget in widgets and (not rest or has(widgets[widget], rest[0]))
    return True


def unknown_names(source, widgets):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("slicer."):
            listed = API["python"][node.module]
            yield from (a.name for a in node.names if a.name not in listed["functions"] | listed["classes"])
        keywords = [keyword.arg for keyword in node.keywords] if isinstance(node, ast.Call) else []
        target = node.func if isinstance(node, ast.Call) else node
        if isinstance(target, ast.Attribute) and not is_known(
            ast.unparse(target).split("(")[0].split("."), keywords, widgets
        ):
            yield ast.unparse(target)


@needs_the_list
@pytest.mark.parametrize(
    "path", [*(FOLDER / f"{name}.py" for name in MODULES), *SHARED], ids=lambda path: path.name
)
def test_names_in_the_code(path):
    forms = map(form_of, [path.stem] if path.stem in MODULES else MODULES)
    widgets = {widget.get("name"): widget.get("class") for form in forms for widget in form.iter("widget")}
    assert list(unknown_names(path.read_text(encoding="utf-8"), widgets)) == []


@needs_the_list
@pytest.mark.parametrize(
    "source", ["ui.s.setRange(0, 1)", "qt.QNothing()", "slicer.util.loadUI(file=1)", "slicer.app.x"]
)
def test_the_check_finds_wrong_names(source):
    assert list(unknown_names(source, {"s": "ctkSliderWidget"}))


@needs_the_list
@pytest.mark.parametrize("name", MODULES)
def test_properties_in_the_form(name):
    for widget in form_of(name).iter("widget"):
        writable = members(widget.get("class"))[0]
        assert [p.get("name") for p in widget.findall("property") if not writable.get(p.get("name"))] == []


@pytest.mark.parametrize("name", MODULES)
def test_each_selector_in_the_form_is_given_the_scene(name):
    form = form_of(name)
    connected = {connection.findtext("receiver") for connection in form.iter("connection")}
    for widget in form.iter("widget"):
        assert (widget.get("name") in connected | {name}) == widget.get("class").startswith("qMRML")


@pytest.mark.parametrize("name", MODULES)
def test_dropping_the_folder_on_slicer_finds_the_module(name):
    classes = [
        node for node in ast.parse((FOLDER / f"{name}.py").read_text()).body if isinstance(node, ast.ClassDef)
    ]
    assert [ast.unparse(base) for node in classes if node.name == name for base in node.bases] == [
        "ScriptedLoadableModule"
    ]
    assert sorted(path.stem for path in FOLDER.glob("*.py")) == sorted(MODULES)
