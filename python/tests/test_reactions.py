"""The split of reactions where conditions meet, against exact fluxes."""

import pytest
from support import DATA, assert_close

import sumfac

BLOCK = DATA / "meshes/lblock_save_all_hex8_v41_ascii.msh"


@pytest.mark.parametrize("order", [("interface", "all"), ("all", "interface")])
def test_an_inner_support_bears_only_the_jump_of_the_flux(session, order):
    held = dict.fromkeys(order, "x + y + z")
    space = session.setup(session.mesh(BLOCK), 1, dirichlet=held)
    u = space.interpolate("x + y + z")
    assert_close(space.helmholtz(diffusion=1).reactions(u), [0, 0], 1e-11)


def test_terms_on_held_faces_go_to_their_own_support(session):
    held = dict.fromkeys(["xmin", "xmax", "ymin", "ymax"], "x")
    space = session.setup(session.mesh(sumfac.Box([2, 2])), 2, dirichlet=held)
    u, K = space.interpolate("x"), space.helmholtz(diffusion=1)
    assert_close(K.reactions(u, sumfac.Load(flux="[1, 0]")), [0, 0, 0, 0])
    assert_close(K.reactions(u, sumfac.Load(boundary={"xmin": 1})), [-2, 1, 0, 0])
    cooled = space.helmholtz(diffusion=1, boundary={"all": "3 * u"})
    assert_close(cooled.reactions(u), [-1, 4, 1.5, 1.5])
