"""A mistake gets a message with its key and its line."""

from pathlib import Path

import pytest
from command import run
from grids import box

TOP = """mesh = "mesh.msh"; degree = 2; """
HEAT = """[physics]; kind = "helmholtz"; diffusion = 1; """
ELASTIC = """[physics]; kind = "elasticity"; """
SOLID = ELASTIC + "youngs_modulus = 10; poisson_ratio = 0.3; "
RUBBER = """[physics]; kind = "mooney_rivlin"; bulk_modulus = 50; """
HELD = """[[boundary]]; on = "xmin"; dirichlet = 0; """
END = HELD + """[[boundary]]; on = "xmax"; """
UPPER = """[[material]]; on = "upper"; """
CASE = HELD + """[[case]]; name = "a"; [[case]]; name = "b"; """
WARM = SOLID + "expansion = 1; " + HELD + "[heat]; diffusion = 1; "

# Semicolons part the lines. The message has the word, and names one of the lines marked with "!".
MISTAKES = [
    ("density", "!" + SOLID + HELD + "![modes]; count = 2"),
    ("density", "!" + SOLID + HELD + "![time]; end = 1"),
    ("density", SOLID + "!gravity = [0, -1]; " + HELD),
    ("density", SOLID + "!rotation = 3; " + HELD),
    ("density", SOLID + CASE + "!gravity = [0, -1]"),
    ("density", SOLID + UPPER + "!gravity = [0, -1]; " + HELD),
    ("density", "!" + SOLID + UPPER + "density = 1; " + HELD + "[modes]; count = 2"),
    ("density", SOLID + "!density = -1; " + HELD + "[modes]; count = 2"),
    ("density", SOLID + "!density = 0; " + HELD + "[modes]; count = 2"),
    ("capacity", "!" + HEAT + HELD + "![time]; end = 1"),
    ("capacity", HEAT + "!capacity = 1; density = 2; " + HELD),
    ("expansion", SOLID + "!temperature = 5; " + HELD),
    ("expansion", "!" + SOLID + HELD + "![heat]; diffusion = 1"),
    ("temperature", SOLID + "expansion = 1; !temperature = 1; ![heat]; diffusion = 1"),
    ("youngs_modulus", HEAT + "!youngs_modulus = 1; " + HELD),
    ("diffusion", SOLID + UPPER + "!diffusion = 1; " + HELD),
    ("c01", """[physics]; kind = "neo_hookean"; c10 = 1; bulk_modulus = 9; !c01 = 1"""),
    ("expansion", RUBBER + "c10 = 1; c01 = 1; !expansion = 1; " + HELD),
    ("plane", RUBBER + """c10 = 1; c01 = 1; !plane = "stress"; """ + HELD),
    ("thickness", SOLID + """plane = "axisymmetric"; !thickness = 1; """ + HELD),
    ("thickness", SOLID + "!thickness = 0; " + HELD),
    ("thickness", SOLID + """!thickness = "x - 1"; """ + HELD),
    ("convection", SOLID + END + "!convection = { coefficient = 1, ambient = 0 }"),
    ("force", HEAT + END + "!force = [1, 0]"),
    ("force", SOLID + END + "!force = [1, 0, 0]"),
    ("force", SOLID + END + """!force = ["x", 0]"""),
    ("moment", SOLID + END + "!moment = [0, 0, 1]"),
    ("moment", SOLID + HELD + """[[boundary]]; on = "tip"; !moment = 1"""),
    ("pressure", SOLID + END + """!pressure = "sin(t)" """),
    ("ambient", HEAT + END + "!convection = { coefficient = 1 }"),
    ("convection", HEAT + END + "!convection = 10"),
    ("coefficient", HEAT + END + "!convection = { coefficient = -1, ambient = 0 }"),
    ("emissivity", HEAT + END + "!radiation = { emissivity = 80, ambient = 300 }"),
    ("absolute_zero", HEAT + END + "!radiation = { emissivity = 1, ambient = -20 }"),
    ("dirichlet", HEAT + END + "!dirichlet = { normal = 0 }"),
    ("dirichlet", SOLID + END + "!dirichlet = { z = 0 }"),
    ("rayleigh", HEAT + "capacity = 1; [time]; end = 1; !rayleigh = [1, 0]"),
    ("rayleigh", SOLID + "density = 1; [time]; end = 1; !rayleigh = [1]"),
    ("initial", SOLID + "density = 1; [time]; end = 1; !initial = [1, 2, 3]"),
    ("count", HEAT + "capacity = 1; [time]; end = 1; !count = 3"),
    ("step", HEAT + "capacity = 1; [time]; end = 1; !step = -1"),
    ("report", HEAT + "capacity = 1; [time]; end = 1; !report = [2]"),
    ("end", HEAT + "capacity = 1; ![time]; step = 1"),
    ("end", HEAT + "capacity = 1; [modes]; count = 1; !end = 1"),
    ("count", HEAT + "capacity = 1; [modes]; !count = 0"),
    ("count", HEAT + "capacity = 1; [modes]; !count = 99"),
    ("[modes]", HEAT + "capacity = 1; ![modes]; count = 1; ![time]; end = 1"),
    ("advection", HEAT + "capacity = 1; !advection = [1, 0]; ![modes]; count = 1"),
    ("buckling", HEAT + HELD + "[modes]; count = 1; !buckling = true"),
    ("buckling", SOLID + HELD + "[modes]; count = 1; !buckling = true"),
    ("adapt", HEAT + "capacity = 1; [modes]; count = 1; ![adapt]; tolerance = 0.1"),
    ("tolerance", HEAT + HELD + "[adapt]; !tolerance = 5"),
    (
        "normal",
        SOLID
        + END
        + """dirichlet = { normal = 0 }; [[case]]; name = "a"; [[case.boundary]]; on = "xmax"; !dirichlet = { normal = 1 }""",
    ),
    ("youngs_modulus", SOLID + CASE + "!youngs_modulus = 3"),
    ("poisson_ratio", ELASTIC + "youngs_modulus = 1; !poisson_ratio = 0.5; " + HELD),
    ("youngs_modulus", SOLID + UPPER + "!youngs_modulus = -1; " + HELD),
    ("youngs_modulus", SOLID + UPPER + """!youngs_modulus = "1 - x"; """ + HELD),
    (
        "poisson_ratio",
        ELASTIC
        + "youngs_modulus = [1, 100, 1]; !poisson_ratio = 0.3; shear_modulus = 1",
    ),
    (
        "shear_modulus",
        "!" + ELASTIC + "youngs_modulus = [9, 1, 1]; poisson_ratio = 0.3",
    ),
    ("axes", SOLID + "shear_modulus = 1; !axes = [[1, 0], [1, 1]]; " + HELD),
    ("c01", RUBBER + "c10 = 1; !c01 = -2; " + HELD),
    ("diffusion", HEAT + UPPER + "!diffusion = [[1, 2], [2, 1]]; " + HELD),
    (
        "diffusion",
        HEAT + UPPER + """!diffusion = "u - 1"; """ + END + "dirichlet = 0.5",
    ),
    ("nowhere", SOLID + HELD + """[[boundary]]; !on = "nowhere"; force = [1, 0]"""),
    ("nowhere", SOLID + HELD + """[[boundary]]; !on = "nowhere"; pressure = 1"""),
    (
        "nowhere",
        SOLID + """[[boundary]]; !on = "nowhere"; dirichlet = { normal = 0 }""",
    ),
    (
        "nowhere",
        SOLID + CASE + """[[case.boundary]]; !on = "nowhere"; force = [1, 0]""",
    ),
    ("nowhere", WARM + """[[heat.boundary]]; !on = "nowhere"; flux = 1"""),
    ("nowhere", SOLID + """[[material]]; !on = "nowhere"; density = 1"""),
    ("nowhere", HEAT + HELD + """[[extreme]]; of = "u"; !region = "nowhere" """),
    ("tip", SOLID + HELD + """[[boundary]]; !on = "tip"; pressure = 1"""),
    ("tip", SOLID + HELD + """[[boundary]]; !on = "tip"; dirichlet = { normal = 0 }"""),
    ("pressure", WARM + """[[heat.boundary]]; on = "xmin"; !pressure = 1"""),
    ("gravity", WARM + "!gravity = [0, 1]"),
    ("stress", HEAT + HELD + """[[probe]]; at = [1, 0.5]; !of = "stress" """),
    (
        "outside",
        HEAT + HELD + """[[probe]]; of = "u"; !at = [1, 0]; region = "upper" """,
    ),
    ("scalar", SOLID + HELD + """[[extreme]]; !of = "stress" """),
]


@pytest.mark.parametrize(("word", "text"), MISTAKES, ids=[own[0] for own in MISTAKES])
def test_the_message_has_the_key_and_its_line(word, text):
    groups = {
        "regions": {"upper": lambda x, y: y > 0.5},
        "points": {"tip": lambda *x: x == (2, 1)},
    }
    Path("mesh.msh").write_text(box("quadrilateral", [2, 1], [2, 2], **groups))
    lines = (TOP + text).split("; ")
    Path("problem.toml").write_text("".join(own.lstrip("!") + "\n" for own in lines))
    message = run("problem.toml", status=1)["error"]
    marked = [k for k, own in enumerate(lines, 1) if own.startswith("!")]
    assert word in message
    assert any(f"line {k}{sign}" in message for k in marked for sign in ":,"), message
