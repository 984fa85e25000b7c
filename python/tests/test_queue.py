"""Applies and vector algebra that return once they are queued."""

import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from support import assert_close, eventually, output_of, random, start_python

import sumfac
from sumfac import _backlog
from sumfac._channel import Channel

LATE = r"finite.*\(in Operator.apply at .*test_queue.py:\d+\)"


@contextmanager
def stopped(client):
    """Whatever waits for the server in here never returns."""
    os.kill(client.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, client.pid, os.WSTOPPED)
    try:
        yield
    finally:
        os.kill(client.pid, signal.SIGCONT)


def spoilt_operator(space):
    """Only the server can tell that it cannot be applied."""
    k = space.interpolate(1)
    operator = space.helmholtz(mass="1 / k", coefficients={"k": k})
    k.assign(0)
    k.norm()
    return operator


def test_they_return_while_the_server_stands_still(client, session, hanging):
    A, values = hanging.helmholtz(diffusion=1), random(hanging.size)
    x, y = session.array(values), hanging.zeros()
    with stopped(client):
        A.apply(x, out=y, scale=2)
        y -= A @ x
        z = hanging.condense(y * x + 1)
    assert_close(z, hanging.condense(np.asarray(A @ values) * values + 1))


def test_they_run_while_the_program_is_idle(client, session):
    x = session.zeros(10**6)
    before = client.info().usage["device_bytes"]
    y = x + 1
    assert eventually(
        lambda: client.info().usage["device_bytes"] >= before + 8 * y.size
    )


def test_a_loop_shares_messages_and_reuses_its_temporaries(
    session, square, monkeypatch
):
    messages, start = [], Channel.pieces

    def counted(channel, method, requests, **options):
        noted = (messages.append(request) or request for request in requests)
        return start(channel, method, noted, **options)

    monkeypatch.setattr(Channel, "pieces", counted)
    M, x, total = square.helmholtz(mass=1), square.zeros() + 1, square.zeros()
    for _ in range(2000):
        total += 0.5 * (M @ x)
    assert_close(total @ x, 1000)
    steps = [step for message in messages for step in message.queued]
    assert len(steps) > 6000 > 4 * len(messages)
    assert len({step.output for step in steps}) < 6


def test_a_program_runs_only_so_far_ahead(client, session):
    x, count = session.zeros(1), 0

    def add():
        nonlocal count, x
        for count in range(5000):
            x += 1

    adder = threading.Thread(target=add)
    with stopped(client):
        adder.start()
        assert eventually(lambda: count == _backlog._LEAST_AHEAD)
        adder.join(0.1)
        assert count == _backlog._LEAST_AHEAD
    adder.join()
    assert x.norm() == 5000


def test_a_solve_takes_its_load_along_in_one_message(square, monkeypatch):
    M, u = square.helmholtz(mass=1), square.interpolate(1)
    step = square.helmholtz(mass=2, diffusion=1).solver()
    for name in ("call", "pieces"):
        monkeypatch.setattr(Channel, name, lambda *_: pytest.fail("a call was made"))
    monkeypatch.setattr("sumfac._stream.IDLE_SECONDS", 30)
    for _ in range(5):
        step.solve(M @ u, start=u, out=u)
    assert_close(u, np.full(square.size, 1 / 32), 1e-9)


@pytest.mark.parametrize("wait", ["norm", "numpy", "create", "solve", "id", "wait"])
def test_a_late_error_names_its_call_and_drops_what_followed(
    client, session, square, wait
):
    bad, x, u = spoilt_operator(square), square.interpolate(1), square.zeros()
    solver = square.helmholtz(mass=1).solver()
    with stopped(client):
        u += 1
        product = bad.apply(x)
        u += product
    waits = {
        "norm": x.norm,
        "numpy": product.numpy,
        "create": square.zeros,
        "solve": lambda: solver.solve(7, out=u),
        "id": lambda: u.id,
        "wait": session.wait,
    }
    with pytest.raises(sumfac.InvalidArgumentError, match=LATE):
        waits[wait]()
    assert_close(u, np.ones(square.size))
    with pytest.raises(sumfac.NotFoundError, match="never computed"):
        product.norm()
    del product
    assert_close(square.load_vector(1) @ (u + u), 2)


def test_a_loop_that_never_waits_ends_at_a_late_error(square):
    bad, x = spoilt_operator(square), square.zeros()
    with pytest.raises(sumfac.InvalidArgumentError, match=LATE):
        while True:
            bad.apply(x)
    assert square.load_vector(1).norm() > 0


def test_what_python_can_see_is_raised_at_once(session, square):
    A, x = square.helmholtz(mass=1), square.zeros()
    other = session.setup(session.mesh(sumfac.Box([2, 3])), 2).interpolate("x")
    mistakes = [
        lambda: A @ x.astype(np.float32),
        lambda: A.apply(x, out=session.zeros(3)),
        lambda: A.apply(x, out=square.zeros(np.float32)),
        lambda: A.apply(x, scale=np.nan),
        lambda: A @ (2 * other),
        lambda: square.interpolate("x") + other,
        lambda: x * np.inf,
        lambda: session.combine([(1, x)] * 17),
        lambda: session.combine([]),
        lambda: session.pointwise("a +", a=x),
        lambda: session.zeros(3, np.uint32) + 1,
    ]
    for mistake in mistakes:
        with pytest.raises(sumfac.InvalidArgumentError):
            mistake()
    assert x.norm() == 0


def test_another_threads_steps_outlive_a_failure(client, square):
    bad, x, mine = spoilt_operator(square), square.zeros(), square.zeros()
    with ThreadPoolExecutor(1) as pool:
        with stopped(client):
            pool.submit(lambda: bad.apply(x, out=x)).result()
            mine += 1
        with pytest.raises(sumfac.InvalidArgumentError, match=LATE):
            mine.norm()
        assert mine.norm(np.inf) == 1
        with pytest.raises(sumfac.InvalidArgumentError, match=LATE):
            pool.submit(lambda: x + 1).result()
        assert pool.submit(x.norm).result() == 0


def test_threads_queue_and_wait_side_by_side(session):
    def count_to(n):
        x = session.zeros(n % 3 + 1)
        for k in range(n):
            x = 0.5 * (x + x) + 1
            if k % 50 == 0:
                assert x.norm(np.inf) == k + 1
                session.info()
        return x.numpy()[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_to, range(300, 308))) == list(range(300, 308))


@pytest.mark.parametrize("closed", ["session", "client"])
def test_closing_raises_a_late_error_and_still_closes(client, closed):
    own = sumfac.connect(client.address, token=client.token)
    session, before = own.session(), client.info().usage["sessions"]
    square = session.setup(sumfac.Box([2, 2]), 1)
    spoilt_operator(square).apply(square.zeros())
    with pytest.raises(sumfac.InvalidArgumentError, match=LATE):
        (session if closed == "session" else own).close()
    assert client.info().usage["sessions"] < before
    own.close()


@pytest.mark.parametrize("ending", ["pass", "del space, k, A; time.sleep(0.3)"])
def test_a_late_error_that_nothing_can_raise_is_a_warning(ending):
    source = f"""
        import time, sumfac
        space = sumfac.local().session().setup(sumfac.Box([2]), 1)
        k = space.interpolate(1)
        A = space.helmholtz(mass="1 / k", coefficients={{"k": k}})
        A.apply(k.assign(0))
        {ending}
    """
    with start_python(source, stderr=subprocess.PIPE) as child:
        warning = child.communicate(timeout=40)[1]
    assert "finite" in warning and "in Operator.apply at <string>:6" in warning


def test_steps_lost_with_the_server_are_reported():
    with sumfac.local() as client:
        x = client.session().zeros(1)
        with stopped(client):
            x += 1
            os.kill(client.pid, signal.SIGKILL)
        with pytest.raises(sumfac.UnavailableError, match="in Array.__iadd__"):
            x.norm()


def test_ctrl_c_loses_no_step_whose_call_has_returned():
    source = """
        import os, signal, threading, sumfac
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with sumfac.local() as client, client.session() as session:
            space = session.setup(sumfac.Box([10_000], dirichlet=True), 8)
            solver, x = space.helmholtz(diffusion=1).solver(preconditioner="none"), space.zeros()
            os.kill(client.pid, signal.SIGSTOP)
            for _ in range(20):
                x += 1
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                solver.solve(1, out=x, max_iterations=100_000)
            except KeyboardInterrupt:
                os.kill(client.pid, signal.SIGCONT)
            print(x.norm(float("inf")))
    """
    assert output_of(source) == "20.0\n"
