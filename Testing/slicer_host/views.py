"""Slicer's real slice and 3D views, drawn off screen, with mouse events."""

import slicer
import vtk
from PIL import Image
from vtk.util.numpy_support import vtk_to_numpy

_MANAGERS = {
    "slice": ("vtkMRMLModelSliceDisplayableManager", "vtkMRMLSegmentationsDisplayableManager2D"),
    "3D": (
        "vtkMRMLCameraDisplayableManager",
        "vtkMRMLViewDisplayableManager",
        "vtkMRMLModelDisplayableManager",
    ),
}


class View:
    def __init__(self, host, kind, size):
        self.renderer, self.window, self.size = vtk.vtkRenderer(), vtk.vtkRenderWindow(), size
        self.window.SetOffScreenRendering(True)
        self.window.SetMultiSamples(0)
        self.window.SetSize(size, size)
        self.window.AddRenderer(self.renderer)
        self.interactor = vtk.vtkGenericRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        self.interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self.interactor.Initialize()
        if not host.scene.GetFirstNodeByClass("vtkMRMLCrosshairNode"):
            host.scene.AddNewNodeByClass("vtkMRMLCrosshairNode")
        family = "Slice" if kind == "slice" else "ThreeD"
        factory = getattr(slicer, f"vtkMRML{family}ViewDisplayableManagerFactory").GetInstance()
        factory.SetMRMLApplicationLogic(host.logic)
        for manager in (*_MANAGERS[kind], "vtkMRMLMarkupsDisplayableManager"):
            if not factory.IsDisplayableManagerRegistered(manager):
                factory.RegisterDisplayableManager(manager)
        self.managers = slicer.vtkMRMLDisplayableManagerGroup()
        self.managers.Initialize(factory, self.renderer)
        self.style = getattr(slicer, f"vtkMRML{family}ViewInteractorStyle")()

    def attach(self, node):
        self.node = node
        node.SetMappedInLayout(True)
        self.managers.SetMRMLDisplayableNode(node)
        self.style.SetDisplayableManagers(self.managers)
        self.style.SetInteractor(self.interactor)

    def close(self):
        self.managers.SetMRMLDisplayableNode(None)
        self.logic.SetMRMLScene(None)
        slicer.mrmlScene.RemoveNode(self.node)
        self.window.Finalize()

    def click(self, x, y):
        self.window.Render()
        self.interactor.SetEventInformation(round(x), round(y))
        for event in ("MouseMoveEvent", "LeftButtonPressEvent", "LeftButtonReleaseEvent"):
            self.interactor.InvokeEvent(event)

    def picture(self):
        self.window.Render()
        grabber = vtk.vtkWindowToImageFilter()
        grabber.SetInput(self.window)
        grabber.ReadFrontBufferOff()
        grabber.Update()
        pixels = vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars())
        return Image.fromarray(pixels.reshape(self.size, self.size, 3)[::-1])


class SliceView(View):
    def __init__(self, host, orientation, centre, volume=None, size=320):
        super().__init__(host, "slice", size)
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(host.scene)
        self.logic = slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(host.logic)
        self.logic.SetMRMLScene(host.scene)
        node = self.logic.AddSliceNode(orientation)
        node.SetOrientation(orientation)
        node.SetDimensions(size, size, 1)
        node.SetFieldOfView(270, 270, 1)
        node.JumpSliceByCentering(*centre)
        self.style.SetSliceLogic(self.logic)
        self.attach(node)
        if volume is not None:
            self.logic.GetSliceCompositeNode().SetBackgroundVolumeID(volume.GetID())
            mapper, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
            mapper.SetColorWindow(255)
            mapper.SetColorLevel(127.5)
            mapper.SetInputConnection(self.logic.GetImageDataConnection())
            actor.SetMapper(mapper)
            actor.GetProperty().SetDisplayLocationToBackground()
            others = list(self.renderer.GetViewProps())
            self.renderer.RemoveAllViewProps()
            for prop in (actor, *others):
                self.renderer.AddViewProp(prop)

    def click_at(self, position):
        to_xy = vtk.vtkMatrix4x4()
        vtk.vtkMatrix4x4.Invert(self.node.GetXYToRAS(), to_xy)
        self.click(*to_xy.MultiplyPoint([*position, 1])[:2])


class ThreeDView(View):
    def __init__(self, host, centre, towards=(-0.55, 1, 0.05), size=640):
        super().__init__(host, "3D", size)
        self.logic = slicer.vtkMRMLViewLogic()
        self.logic.SetMRMLApplicationLogic(host.logic)
        self.logic.SetMRMLScene(host.scene)
        node = self.logic.AddViewNode("1")
        node.SetBoxVisible(False)
        self.renderer.SetUseDepthPeeling(node.GetUseDepthPeeling())
        node.SetAxisLabelsVisible(False)
        self.attach(node)
        camera = self.renderer.GetActiveCamera()
        camera.SetFocalPoint(*centre)
        camera.SetPosition(*(c + 520 * t for c, t in zip(centre, towards, strict=True)))
        camera.SetViewUp(0, 0, 1)
        self.renderer.ResetCameraClippingRange()

    def click_at(self, position):
        self.window.Render()
        self.renderer.SetWorldPoint(*position, 1)
        self.renderer.WorldToDisplay()
        self.click(*self.renderer.GetDisplayPoint()[:2])
