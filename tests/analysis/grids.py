"""Small meshes, as the texts of Gmsh files."""

from collections import Counter
from itertools import combinations, pairwise, permutations, product

import numpy as np

FLAT = ["quadrilateral", "triangle", "quadrilateral+triangle"]
SOLID = ["hexahedron", "tetrahedron", "prism", "hexahedron+prism"]

# Gmsh's numbers at orders 1 and 2, and the corners between which each further node lies.
KINDS = {
    "point": (15, 15, ""),
    "line": (1, 8, "01"),
    "triangle": (2, 9, "01 12 02"),
    "quadrilateral": (3, 10, "01 12 23 03 0123"),
    "tetrahedron": (4, 11, "01 12 02 03 23 13"),
    "prism": (6, 13, "01 02 03 12 14 25 34 35 45 0143 0253 1254"),
    "hexahedron": (
        5,
        12,
        "01 03 04 12 15 23 26 37 45 47 56 67 0321 0154 0473 1265 2376 4567 01234567",
    ),
}
SIDES = {
    "triangle": "01 12 20",
    "quadrilateral": "01 12 23 30",
    "tetrahedron": "021 013 032 123",
    "prism": "021 345 0143 0352 1254",
    "hexahedron": "0321 0154 0473 1265 2376 4567",
}
SIDE_SHAPES = {2: "line", 3: "triangle", 4: "quadrilateral"}
SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]
HALVES = [[(0, 0), (1, 0), (1, 1)], [(0, 0), (1, 1), (0, 1)]]


def _extruded(base):
    return [(*corner, z) for z in (0, 1) for corner in base]


def _tetrahedron(axes):
    corners = np.vstack([[0, 0, 0], np.eye(3, dtype=int)[list(axes)].cumsum(0)])
    return corners if np.linalg.det(corners[1:]) > 0 else corners[[0, 2, 1, 3]]


CUTS = {
    "quadrilateral": [SQUARE],
    "triangle": HALVES,
    "hexahedron": [_extruded(SQUARE)],
    "prism": [_extruded(half) for half in HALVES],
    "tetrahedron": [_tetrahedron(axes) for axes in permutations(range(3))],
}


def _picked(corners, words):
    return [tuple(corners[int(k)] for k in word) for word in words.split()]


def _cells(shape, ticks, keep):
    shapes = shape.split("+")
    for box in product(*(enumerate(pairwise(own)) for own in ticks)):
        index, spans = zip(*box, strict=True)
        if keep is None or keep(*np.mean(spans, 1)):
            own = shapes[sum(index[:2]) % len(shapes)]
            for cut in CUTS[own]:
                corners = (zip(spans, ends, strict=True) for ends in cut)
                yield own, [tuple(span[k] for span, k in each) for each in corners]


def grid(shape, *ticks, place=None, order=1, keep=None, **groups):
    """Cells between the ticks of each direction, with the sides xmin, xmax, ymin and so on.

    `keep` chooses boxes by their centres, and `place` then moves the nodes. Before that, `regions`,
    `faces`, `edges` and `points` choose groups: each maps names to tests of the coordinates. Cells of
    no other region are `body`, and exterior faces of no other group are `rest`.
    """
    cells, elements = list(_cells(shape, ticks, keep)), []
    dim = len(ticks)
    for own, corners in cells:
        tests = groups.get("regions", {}).items()
        names = [name for name, test in tests if test(*np.mean(corners, 0))]
        elements.append((dim, [*names, "body"][0], own, corners))

    def names_of(corners, tests):
        return [name for name in tests if all(tests[name](*x) for x in corners)]

    tests = dict(groups.get("faces", {}))
    for k, (end, index) in product(range(dim), [("min", 0), ("max", -1)]):
        tests["xyz"[k] + end] = lambda *x, k=k, index=index: x[k] == ticks[k][index]
    sides = [side for own, corners in cells for side in _picked(corners, SIDES[own])]
    counts = Counter(map(frozenset, sides))
    for side in sides:
        if counts[frozenset(side)] == 1:
            for name in names_of(side, tests) or ["rest"]:
                elements.append((dim - 1, name, SIDE_SHAPES[len(side)], side))
    edges = {tuple(sorted(own)) for side in sides for own in combinations(side, 2)}
    for edge in sorted(edges):
        names = names_of(edge, groups.get("edges", {}))
        elements += [(1, name, "line", edge) for name in names]
    for point in sorted({x for side in sides for x in side}):
        names = names_of([point], groups.get("points", {}))
        elements += [(0, name, "point", [point]) for name in names]
    return _text(elements, place or (lambda *x: x), order)


def _text(elements, place, order):
    nodes, tags, lines = {}, {}, []
    for dim, name, shape, corners in elements:
        *numbers, between = KINDS[shape]
        parents = [[x] for x in corners] + _picked(corners, between) * (order - 1)
        # Nodes that fall together are one, which closes a ring.
        places = (np.round(place(*np.mean(own, 0)), 13) + 0.0 for own in parents)
        own = [nodes.setdefault((*x, 0)[:3], len(nodes) + 1) for x in places]
        tag = tags.setdefault((dim, name), len(tags) + 1)
        lines.append([len(lines) + 1, numbers[order - 1], 2, tag, tag, *own])
    sections = {
        "PhysicalNames": [[dim, tag, f'"{name}"'] for (dim, name), tag in tags.items()],
        "Nodes": [[number, *x] for x, number in nodes.items()],
        "Elements": lines,
    }
    text = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n"
    for name, rows in sections.items():
        body = "".join(" ".join(map(str, row)) + "\n" for row in rows)
        text += f"${name}\n{len(rows)}\n{body}$End{name}\n"
    return text


def ticks(start, end, count):
    return np.linspace(start, end, count + 1)


def box(shape, sizes, counts, **options):
    """From the origin."""
    spans = zip(sizes, counts, strict=True)
    return grid(shape, *(ticks(0, size, count) for size, count in spans), **options)


def ring(shape, radii, count, *heights, angle=np.pi / 2, **options):
    """Curved cells. xmin is inside, xmax outside, and ymin along x."""

    def place(r, phi, *z):
        return (r * np.cos(phi), r * np.sin(phi), *z)

    angles = ticks(0, angle, count)
    return grid(shape, radii, angles, *heights, place=place, order=2, **options)


def dimension(shape):
    return 2 if shape in FLAT else 3


def rotation(dim):
    """One that keeps no axis."""
    c, s = np.cos(0.5), np.sin(0.5)
    about_z = np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]])
    about_x = np.array([[1, 0, 0], [0, 0.6, -0.8], [0, 0.8, 0.6]])
    return about_z[:2, :2] if dim == 2 else about_x @ about_z
