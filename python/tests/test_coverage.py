"""A tour of the client, which must reach all that the service offers."""

import numpy as np
import pytest
from google.protobuf.message import Message
from support import eventually

import sumfac
from sumfac._channel import Channel, method_of
from sumfac.v1 import compute_pb2, operator_pb2, service_pb2


@pytest.fixture
def sent(monkeypatch):
    """The names of the calls that are made, and of the fields that their requests have."""
    names = set()

    def noted(request):
        call = method_of(request)
        names.add(call)
        names.update(f"{call}.{field.name}" for field, _ in request.ListFields())
        for queued in getattr(request, "queued", ()):
            names.add(f"Queued.{queued.WhichOneof('step')}")
        return request

    def spy_on(name):
        original = getattr(Channel, name)

        def spy(self, *arguments, **options):
            def watched(given):
                if isinstance(given, Message):
                    return noted(given)
                return map(noted, given) if hasattr(given, "__next__") else given

            return original(self, *map(watched, arguments), **options)

        monkeypatch.setattr(Channel, name, spy)

    for name in ("call", "attempt", "pieces"):
        spy_on(name)
    return names


def tour(session, folder):
    mesh = session.mesh(sumfac.Box([2, 2]))
    space = session.setup(
        mesh, 1, components=2, dirichlet={"xmin": 0}, assembly="colouring"
    )
    u = space.interpolate("position")
    space.update(positions=space.optimize())
    space.optimize(timeout=60)
    space.evaluate("x")
    space.load_vector([1, 1])
    space.integral(1)
    space.probe(u, [0.5, 0.5])
    space.distribute(u)
    space.distribute(u.numpy())
    space.colours()
    space.write_vtu(folder / "space.vtu")
    session.contract("interpolate", space.gather(u), np.eye(2), dim=2)
    session.solve(mesh=mesh, degree=1, physics={"kind": "helmholtz", "mass": 1})
    mesh.quality()
    mesh.write(folder / "mesh.vtu")

    A = space.helmholtz(diffusion="k", coefficients={"k": 1})
    A.update(k=2)
    A.apply(u)
    A.apply(u.numpy())
    list(A.apply_each([u.numpy()]))
    A.diagonal()
    A.diagonal(out=space.zeros())
    A.cell_diagonals()
    (A + 2 * A).right_hand_side()
    A.reactions(A.solver().solve())
    A.solver().solve(timeout=60)
    A.solver().preconditioner.dot(u)
    A.modes(space.helmholtz(mass=1), 1)
    A.advance(space.helmholtz(mass=1), end=1, step=1)
    space.elasticity(lambda_=1, mu=1)
    space.form("u")
    space.stored_hessian(np.ones((4, 9, 2, 2, 2, 2)))
    space.energy_form("dot(u, u)^2")
    space.residual_form("dot(u, u) * u").residual(u)
    space.mesh_quality().energy(u)

    abs(u + u).dot(u)
    session.pointwise("1", out=u)
    u.norm()
    session.array([1], np.uint32).numpy()
    u.delete()
    session.info()


def test_the_client_reaches_every_call_step_and_form(client, sent, tmp_path):
    client.info()
    with client.session(lease_seconds=2) as session:
        tour(session, tmp_path)
        assert eventually(lambda: "RenewSession" in sent)
    service = service_pb2.DESCRIPTOR.services_by_name["SumfacService"]
    steps = compute_pb2.ComputeRequest.DESCRIPTOR.oneofs_by_name["step"].fields
    forms = operator_pb2.CreateOperatorRequest.DESCRIPTOR.oneofs_by_name["form"].fields
    offered = {method.name for method in service.methods}
    offered |= {f"Compute.{step.name}" for step in steps}
    offered |= {f"CreateOperator.{form.name}" for form in forms}
    queued = compute_pb2.QueuedStep.DESCRIPTOR.oneofs_by_name["step"].fields
    offered |= {f"Queued.{step.name}" for step in queued}
    assert offered - sent == set()
