import os
import pickle
import signal
import subprocess
import time

import grpc
import numpy as np
import pytest
from support import assert_close, eventually

import sumfac
from sumfac._channel import Channel
from sumfac.client import _KEEPALIVE
from sumfac.server import ServerProcess, find_binary
from sumfac.v1.session_pb2 import RenewSessionRequest


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    """An authority, and the certificates that it signed for a server and a client."""
    folder = tmp_path_factory.mktemp("pems")
    for name in ("ca", "server", "client"):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
            f"-subj /CN={name} -keyout {name}.key -out {name}.crt "
        )
        if name != "ca":
            command += (
                "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE "
                "-addext subjectAltName=IP:127.0.0.1"
            )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def serve(request):
    def start(**flags):
        process = ServerProcess(find_binary(), flags)
        request.addfinalizer(process.stop)
        return process.wait_for_address(), process.token

    return start


def assert_computes(client):
    with client, client.session() as session:
        assert session.array([3, 4]).norm() == 5


def test_a_token_is_needed(client):
    for token, message in [(None, "Bearer TOKEN"), ("x" * 20, "not valid")]:
        with pytest.raises(sumfac.UnauthenticatedError, match=message):
            sumfac.connect(client.address, token=token)
    assert_computes(sumfac.connect(client.address, token=client.token + "\n"))


def test_tls_checks_the_server(serve, pems):
    address, token = serve(
        tls_cert_file=pems / "server.crt", tls_key_file=pems / "server.key"
    )
    assert_computes(sumfac.connect(address, token=token, ca_file=pems / "ca.crt"))
    for untrusting in (address, f"https://{address}"):
        with pytest.raises(sumfac.UnavailableError):
            sumfac.connect(untrusting, token=token)


def test_mutual_tls_checks_the_client(serve, pems):
    address, token = serve(
        tls_cert_file=pems / "server.crt",
        tls_key_file=pems / "server.key",
        tls_client_ca_file=pems / "ca.crt",
    )
    access = {"token": token, "ca_file": pems / "ca.crt"}
    identity = {"cert_file": pems / "client.crt", "key_file": pems / "client.key"}
    assert_computes(sumfac.connect(f"https://{address}", **access, **identity))
    with pytest.raises(sumfac.UnavailableError):
        sumfac.connect(address, **access)
    with pytest.raises(ValueError, match="both cert_file and key_file"):
        sumfac.connect(address, **access, cert_file=pems / "client.crt")


def test_an_idle_session_renews_its_lease_and_lets_its_stream_go():
    with sumfac.local() as client, client.session(lease_seconds=1.5) as session:
        x = session.array([3, 4])
        assert x.norm() == 5
        assert client.info().usage["streams"] == 1
        assert eventually(lambda: client.info().usage["streams"] == 0)
        time.sleep(3.5)
        assert x.norm() == 5
        assert session.call(RenewSessionRequest()).lease_seconds == 1.5
        assert "refused" not in client.log()


def test_busy_streams_are_renewed_before_a_gateway_cuts_them(
    session, square, monkeypatch
):
    A, x, calls, start = square.helmholtz(mass=1), square.zeros(), [], Channel.pieces
    monkeypatch.setattr(
        Channel,
        "pieces",
        lambda *given, **named: calls.append(given[1]) or start(*given, **named),
    )
    monkeypatch.setattr("sumfac._stream.RENEWAL_SECONDS", -1)
    for _ in range(40):
        x += 1
        session.info()
    products = A.apply_each(np.full(square.size, k) for k in range(3))
    assert_close([product.sum() for product in products], [0, 1, 2])
    assert calls == ["Compute"] * 40 + ["Apply"] * 3
    assert x.norm(np.inf) == 40


def test_a_server_that_falls_silent_ends_the_call(monkeypatch):
    for name, value in _KEEPALIVE.items():
        monkeypatch.setitem(_KEEPALIVE, name, min(value, 1000))
    with sumfac.local() as client:
        x = client.session().array([3, 4])
        assert x.norm() == 5
        os.kill(client.pid, signal.SIGSTOP)
        # Its threads may answer until the last of them has stopped.
        os.waitid(os.P_PID, client.pid, os.WSTOPPED)
        with pytest.raises(sumfac.UnavailableError):
            x.norm()
        os.kill(client.pid, signal.SIGKILL)


def test_a_session_ends_when_closed_or_dropped():
    with sumfac.local() as client:
        with client.session() as session:
            x = session.zeros(1)
        assert client.info().usage["sessions"] == 0
        with pytest.raises(sumfac.NotFoundError, match="closed"):
            x.norm()
        x = client.session().array([2])
        assert x.norm() == 2
        del x
        assert eventually(lambda: client.info().usage["sessions"] == 0)


def test_a_session_follows_its_replica(serve, tmp_path):
    token = "one-token-for-both-replicas"
    (tmp_path / "tokens").write_text(f"ada {token}")
    shared = {"tokens_file": tmp_path / "tokens"}
    elsewhere, _ = serve(replica="second", **shared)
    address, _ = serve(replica="first", replica_address=elsewhere, **shared)
    assert_computes(sumfac.connect(address, token=token))
    # The first server advertises the second's address, so dialling it shows in the error.
    client = sumfac.connect(address, token=token, dial_replica=True)
    with client, pytest.raises(sumfac.OtherReplicaError) as caught:
        client.session().zeros(1)
    assert caught.value.replica == "first"


def test_calls_name_their_replica_for_a_gateway(monkeypatch):
    sent = []

    class Recorder(grpc.UnaryUnaryClientInterceptor):
        def intercept_unary_unary(self, proceed, details, request):
            sent.append(dict(details.metadata).get("sumfac-replica"))
            return proceed(details, request)

    dial = grpc.insecure_channel
    monkeypatch.setattr(
        grpc,
        "insecure_channel",
        lambda *given: grpc.intercept_channel(dial(*given), Recorder()),
    )
    with sumfac.local(replica="third") as client, client.session() as session:
        session.info()
    assert sent == [None, "third", "third"]


def test_an_error_keeps_the_servers_words_and_the_session_goes_on(square):
    with pytest.raises(ValueError, match="not linear in u") as caught:
        square.form("x * u * u")
    assert (
        pickle.loads(pickle.dumps(caught.value)).code
        == grpc.StatusCode.INVALID_ARGUMENT
    )
    with pytest.raises(sumfac.InvalidArgumentError, match="mystery"):
        square.integral("mystery")
    assert_close(square.integral("x"), 0.5)


def test_exhaustion_says_whether_to_retry():
    with (
        sumfac.local(max_sessions=1) as client,
        client.session(max_device_bytes=1000) as session,
    ):
        with pytest.raises(sumfac.ResourceExhaustedError) as caught:
            client.session()
        assert caught.value.retry_seconds == 1
        with pytest.raises(sumfac.ResourceExhaustedError) as caught:
            session.array(range(1_000_000))
        assert caught.value.retry_seconds is None
