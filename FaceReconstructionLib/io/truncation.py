"""Whether a mesh file holds all that its header promises.

VTK's PLY reader crashes the process on a truncated file, and its STL reader returns the part that it got.
"""

import re
from pathlib import Path

import numpy as np

_PLY_BYTES = {"char": 1, "uchar": 1, "short": 2, "ushort": 2, "int": 4, "uint": 4, "float": 4, "double": 8}


def is_whole(path: Path) -> bool:
    check = {".ply": _ply_is_whole, ".stl": _stl_is_whole}.get(path.suffix.lower())
    try:
        return check is None or check(path.read_bytes())
    except (ValueError, LookupError):
        return False


def _stl_is_whole(data: bytes) -> bool:
    return b"endsolid" in data[-1024:].lower() or len(data) >= 84 + 50 * int.from_bytes(data[80:84], "little")


def _ply_is_whole(data: bytes) -> bool:
    header, body = re.split(rb"end_header *\r?\n", data, maxsplit=1)
    elements: list[tuple[int, list[list[str]]]] = []  # each one's count, and the types of its properties
    for words in map(str.split, header.decode("latin-1").splitlines()):
        if words[:1] == ["element"]:
            elements.append((int(words[2]), []))
        elif words[:1] == ["property"]:
            elements[-1][1].append([word for word in words[1:-1] if word != "list"])
    elements = [element for element in elements if element[0]]
    if b"format ascii" in header:
        rows = sum(count for count, _ in elements)
        last = [line for line in body.splitlines() if line.strip()][rows - 1].split() if rows else []
        used = 0
        for types in elements[-1][1] if rows else []:
            used += 1 + (int(last[used]) if len(types) == 2 else 0)
        return used <= len(last)
    position = 0
    for count, properties in elements:
        sizes = [
            [_PLY_BYTES.get(name) or int(re.sub(r"\D", "", name)) // 8 for name in types]
            for types in properties
        ]
        position = _end_of_element(body, position, count, sizes, b"big_endian" in header)
    return position <= len(body)


def _end_of_element(body: bytes, start: int, count: int, sizes: list[list[int]], big_endian: bool) -> int:
    def row_at(position: int) -> tuple[int, list[int]]:
        """Where the row ends, and where the lengths of its lists are."""
        lengths: list[int] = []
        for size, *item in sizes:
            entries = int.from_bytes(body[position : position + size], "big" if big_endian else "little")
            lengths += range(position, position + size) if item else []
            position += size + (entries * item[0] if item else 0)
        return position, lengths

    end, lengths = row_at(start)
    stride, raw = end - start, np.frombuffer(body, np.uint8)
    # Usually every row is like the first, which is quick to confirm.
    if all((raw[at::stride][:count] == raw[at]).all() for at in lengths):
        return start + count * stride
    for _ in range(count - 1):
        end = row_at(end)[0]
        if end > len(body):
            break
    return end
