import os
import signal
from pathlib import Path

import pytest
from support import eventually, output_of, start_python

import sumfac

# Each of these runs for many seconds unless it is cancelled.
SLOW_CALLS = {
    "solve": "solver.solve(1, max_iterations=100_000)",
    "optimize": "session.mesh(sumfac.Box([24] * 3, kershaw=0.1)).optimize(degree=2)",
    "modes": "solver.modes(space.helmholtz(mass=1), 3)",
    "advance": "A.advance(space.helmholtz(mass=1), 1, end=1, step=1e-5)",
    "study": "session.solve(mesh=sumfac.Box([1000]), degree=8, time=dict(end=1, step=1e-6), "
    "physics=dict(kind='helmholtz', diffusion=1, capacity=1, forcing='sin(x * t)'))",
    "stream": "any(y is None for y in A.apply_each(itertools.repeat(A.diagonal())))",
    "steps": "any(A.apply(x, out=x, scale=0) is None for _ in itertools.count())",
}


def is_running(pid):
    try:
        return (
            Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        )
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("call", SLOW_CALLS)
def test_ctrl_c_cancels_the_call_and_spares_the_session(call):
    source = f"""
        import itertools, os, signal, threading, sumfac
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with sumfac.local() as client, client.session() as session:
            space = session.setup(sumfac.Box([100_000], dirichlet=True), 8)
            A, x = space.helmholtz(diffusion=1), space.zeros()
            solver = A.solver(preconditioner="none")
            # As a terminal does, to the whole process group.
            threading.Timer(0.5, os.killpg, [0, signal.SIGINT]).start()
            try:
                {SLOW_CALLS[call]}
            except KeyboardInterrupt:
                print("interrupted", session.array([3, 4]).norm())
    """
    assert output_of(source) == "interrupted 5.0\n"


def test_ctrl_c_at_any_moment_leaves_the_session_usable():
    source = """
        import os, signal, threading, numpy, sumfac
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with sumfac.local() as client, client.session() as session:
            values = numpy.ones(1_000_000)
            large, small = session.array(values), session.array([3, 4])
            jobs = [small.norm, large.numpy, session.info, lambda: large.assign(values)]
            jobs += [lambda: small + small, lambda: (2 * small).norm()]
            for k in range(200):
                go = threading.Lock()
                go.acquire()
                def press(delay=0.001 + k * 3e-5):
                    go.acquire()
                    threading.Event().wait(delay)
                    os.kill(os.getpid(), signal.SIGINT)
                presser = threading.Thread(target=press)
                presser.start()
                try:
                    go.release()
                    while presser.is_alive():  # Python drops an interrupt that hits a __del__.
                        jobs[k % 6]()
                except KeyboardInterrupt:
                    pass
                assert (small.norm(), large.norm()) == (5, 1000)
            print("usable")
    """
    assert output_of(source) == "usable\n"


def test_a_timeout_stops_a_solve(session):
    space = session.setup(sumfac.Box([100_000], dirichlet=True), 8)
    solver = space.helmholtz(diffusion=1).solver(
        preconditioner="none", max_iterations=100_000
    )
    u, seen = space.zeros(), []
    with pytest.raises(TimeoutError):
        solver.solve(1, out=u, timeout=2, progress=lambda *report: seen.append(report))
    assert seen
    assert u.norm() == 0


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_a_local_server_does_not_outlive_python(ending):
    source = f"""
        import os, signal, sumfac
        client = sumfac.local()
        x = client.session().zeros(1)
        print(client.pid, x.norm())
        {ending}
    """
    with start_python(source) as child:
        pid, norm = child.stdout.readline().split()
    assert norm == "0.0"
    assert eventually(lambda: not is_running(pid))


def test_exiting_closes_sessions_on_another_server():
    with sumfac.local() as client:
        source = f"""
            import sumfac
            session = sumfac.connect({client.address!r}, token={client.token!r}).session()
            print(session.array([3, 4]).norm())
        """
        assert output_of(source) == "5.0\n"
        assert client.info().usage["sessions"] == 0


def test_a_local_server_lives_as_long_as_its_objects():
    client = sumfac.local()
    pid, x = client.pid, client.session().array([3, 4])
    del client
    assert x.norm() == 5
    del x
    assert eventually(lambda: not is_running(pid))


@pytest.mark.parametrize(
    "ending", ["os._exit(0)", "sys.exit()", "client.close(); sys.exit()"]
)
def test_a_forked_child_is_refused_at_once_and_leaves_its_parent_alone(ending):
    source = f"""
        import gc, os, sys, numpy, sumfac
        with sumfac.local() as client, client.session() as session:
            x = session.array([3, 4])
            A = session.setup(sumfac.Box([1]), 1).helmholtz(mass=1)
            products = A.apply_each(numpy.ones((3, 2)))
            next(products), x.norm()
            if (child := os.fork()) == 0:
                for use in (x.norm, x.copy, x.delete, session.info, client.session, products.__next__):
                    try:
                        use()
                    except sumfac.UnavailableError as error:
                        print("forked" in str(error))
                del x, A, products
                gc.collect()
                {ending}
            print(os.waitpid(child, 0)[1], x.norm(), len(list(products)))
    """
    assert output_of(source) == 6 * "True\n" + "0 5.0 2\n"


def test_a_forked_child_can_have_a_client_of_its_own():
    source = """
        import multiprocessing, sumfac
        def norm(k):
            with sumfac.connect(client.address, token=client.token) as own:
                return own.session().array([3 * k, 4 * k]).norm()
        with sumfac.local() as client, client.session() as session:
            x = session.array([3, 4])
            x.norm()
            with multiprocessing.get_context("fork").Pool(2) as pool:
                print(pool.map(norm, [2, 3, 4]), x.norm())
    """
    assert output_of(source) == "[10.0, 15.0, 20.0] 5.0\n"


def test_a_child_forked_while_another_thread_calls_does_not_hang():
    source = """
        import os, threading, time, sumfac
        with sumfac.local() as client, client.session() as session:
            x, done = session.array([3, 4]), threading.Event()
            def call():
                while not done.is_set():
                    x.norm(), session.zeros(3)
            caller = threading.Thread(target=call)
            caller.start()
            # A fork beside a running call takes up to a second, so 100 may not fit in.
            statuses, end = set(), time.monotonic() + 15
            for _ in range(100):
                if time.monotonic() > end:
                    break
                x.norm()
                if (child := os.fork()) == 0:
                    os._exit(0)
                statuses.add(os.waitpid(child, 0)[1])
            done.set()
            caller.join()
            print(statuses, x.norm())
    """
    assert output_of(source) == "{0} 5.0\n"


def test_a_lost_server_is_reported():
    with sumfac.local() as client, client.session() as session:
        x = session.array([3, 4])
        assert x.norm() == 5
        os.kill(client.pid, signal.SIGKILL)
        assert eventually(lambda: not is_running(client.pid))
        with pytest.raises(sumfac.UnavailableError):
            x.norm()


def test_a_server_that_cannot_start_says_why(tmp_path):
    with pytest.raises(sumfac.UnavailableError, match="--no-such-flag"):
        sumfac.local(no_such_flag=1)
    with pytest.raises(sumfac.UnavailableError, match="missing"):
        sumfac.local(tokens_file=tmp_path / "missing")
    with pytest.raises(FileNotFoundError):
        sumfac.local(tmp_path / "sumfac")
