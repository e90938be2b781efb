"""The bridge to VTK, which is imported only by the features that need it."""

from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkImageData, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D, vtkTriangleFilter, vtkWindowedSincPolyDataFilter

from ..record import Record
from ..surface import Surface
from ..vectors import Array
from ..volume import Volume


def surface_from_polydata(polydata: Any) -> Surface:
    """Polygons and strips become triangles; lines and lone points are dropped."""
    if polydata.GetNumberOfStrips() or polydata.GetPolys().IsHomogeneous() != 3:
        splitter = vtkTriangleFilter()
        splitter.SetInputData(polydata)
        splitter.Update()
        polydata = splitter.GetOutput()
    if not polydata.GetNumberOfPolys():
        return Surface(np.zeros((0, 3)), np.zeros((0, 3), int))
    triangles = vtk_to_numpy(polydata.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    vertices = vtk_to_numpy(polydata.GetPoints().GetData()).astype(float)
    record = Record.in_maps(maps_in_polydata(polydata))
    return Surface(vertices, triangles.astype(np.int64), record=record).without_broken_vertices()


def maps_in_polydata(polydata: Any) -> dict[str, Array]:
    """The named values, one at each vertex."""
    data = polydata.GetPointData()
    arrays = (data.GetArray(index) for index in range(data.GetNumberOfArrays()))
    return {
        array.GetName(): vtk_to_numpy(array)
        for array in arrays
        if array is not None and array.GetNumberOfComponents() == 1
    }


def polydata_from_surface(surface: Surface) -> Any:
    points, cells, mesh = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_to_vtk(np.ascontiguousarray(surface.vertices, np.float32), deep=True))
    cells.SetData(3, numpy_to_vtkIdTypeArray(surface.triangles.astype(np.int64).ravel(), deep=True))
    mesh.SetPoints(points)
    mesh.SetPolys(cells)
    for name, values in surface.maps.items():
        array = numpy_to_vtk(values.astype(np.float32), deep=True)
        array.SetName(name)
        mesh.GetPointData().AddArray(array)
    return mesh


def isosurface(volume: Volume, level: float) -> Surface:
    """The boundary of what lies above `level`, left open where it meets the edge of the volume."""
    image = vtkImageData()
    image.SetDimensions(volume.voxels.shape[::-1])
    values = np.ascontiguousarray(
        volume.voxels, np.uint8 if volume.voxels.dtype == bool else np.float32
    ).ravel()
    image.GetPointData().SetScalars(numpy_to_vtk(values))
    contour = vtkFlyingEdges3D()
    contour.SetInputData(image)
    contour.SetValue(0, level)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    contour.Update()
    mesh = surface_from_polydata(contour.GetOutput())
    mirrored = np.linalg.det(volume.affine) > 0  # VTK's axes are ours reversed, itself a mirroring
    vertices = volume.to_world(mesh.vertices[:, ::-1])
    record = None if volume.coverage is None else volume.coverage.at(vertices)
    return Surface(vertices, mesh.triangles[:, :: -1 if mirrored else 1], volume.defaced, record)


def low_passed(surface: Surface, pass_band: float) -> Array:
    """The vertices after Taubin's smoothing, which does not shrink. The less is passed, the smoother."""
    smoother = vtkWindowedSincPolyDataFilter()
    smoother.SetInputData(polydata_from_surface(Surface(surface.vertices, surface.triangles)))
    smoother.SetPassBand(pass_band)
    smoother.SetNumberOfIterations(round(7 / np.sqrt(pass_band)))  # a narrower band needs a longer filter
    smoother.NormalizeCoordinatesOn()
    smoother.Update()
    return vtk_to_numpy(smoother.GetOutput().GetPoints().GetData()).astype(float)
