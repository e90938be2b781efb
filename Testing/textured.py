"""A generated stand-in for a photographed scan."""

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 400, 200


def write_textured(path, surface):
    """Top and bottom views side by side. Each pixel's colour is its place. Gives each vertex's pixel."""
    flat = (surface.vertices[:, :2] / np.abs(surface.vertices[:, :2]).max() * 0.45 + 0.5) * HEIGHT
    pixels = np.vstack([flat, flat + np.array([HEIGHT, 0])])
    lower = surface.area_vectors[:, 2] < 0
    lines = [f"mtllib {path.stem}.mtl", "usemtl skin"]
    lines += [f"v {-x:.5f} {-y:.5f} {z:.5f}" for x, y, z in surface.vertices]
    lines += [f"vt {x / WIDTH:.7f} {1 - y / HEIGHT:.7f}" for x, y in pixels]
    for corners, shift in zip(surface.triangles + 1, lower * len(flat), strict=True):
        lines.append("f " + " ".join(f"{corner}/{corner + shift}" for corner in corners))
    path.write_text("\n".join(lines))
    path.with_suffix(".mtl").write_text(f"newmtl skin\nmap_Kd -s 1 1 1 C:\\scans\\{path.stem}.png\n")
    rows, columns = np.indices((HEIGHT, WIDTH))
    Image.fromarray(np.dstack([columns // 2, rows, 0 * rows]).astype(np.uint8)).save(path.with_suffix(".png"))
    return np.where(surface.normals[:, 2:] < 0, pixels[len(flat) :], flat)
