"""`callboard agent`: its metrics, its profiles, and clients that misbehave."""

import os
import re
import select
import signal
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from agents import agent, check_with_promtool, prometheus
from attaching import background, tenant
from containers import entering, remove_cgroup, wait_until
from exports import pprof, pprof_start
from harness import BUILD, callboard, run, workload
from nodes import Node

CALLS = "callboard_syscalls_total"
WALL = "callboard_wall_seconds_total"

SERVICE = """
import time
def pause(): time.sleep(0.05)
while True: pause()
"""
FAILURES = "import os\nfor _ in range(77): os.access('/no/such/file', os.F_OK, effective_ids=True)"


def run_in(cgroup, *command):
    cgroup.mkdir(parents=True, exist_ok=True)
    run(*entering(cgroup), *command)


def service(cgroup):
    cgroup.mkdir(parents=True, exist_ok=True)
    return background([*entering(cgroup), "/usr/bin/python3", "-c", SERVICE])


def on_node(sandbox):
    """Put before a command, shows it the node's log links. It keeps our loopback."""
    return ["nsenter", "--target", sandbox.holder.pid, "--mount"]


def status_of(pid):
    return dict(re.findall(r"(\w+):\s*(.*)", Path(f"/proc/{pid}/status").read_text()))


def ask_for_profile(running, seconds):
    return running.connect(b"GET /debug/pprof/profile?seconds=%d HTTP/1.0\r\n\r\n" % seconds)


def answer_of(client):
    with client, client.makefile("rb") as stream:
        return stream.read()


def test_prometheus_gets_each_containers_known_count(tmp_path, top, sandbox):
    node = Node(sandbox, top, "containerd")
    odd = 'we"ird\\\x1b\udcff'
    with agent("--cgroup", top, "--summary", prefix=on_node(sandbox)) as running, \
            prometheus(tmp_path, f"127.0.0.1:{running.port}") as query:
        run_in(node.link("shop/web-0/app"), tenant(), 12345)
        run_in(node.link("shop/web-0/side-car"), "/usr/bin/python3", "-c", FAILURES)
        run_in(top / "plain", tenant(), 500)
        odd_cgroup = node.link("shop/web-1/odd")
        link, = (node.logs / "containers").glob("web-1*")
        link.rename(link.with_name(link.name.replace("_odd-", f"_{odd}-")))
        run_in(odd_cgroup, tenant(), 40)

        def counts(name, syscall):
            latest = f'last_over_time({name}{{syscall="{syscall}"}}[5m]) > 10'
            return {tuple(labels.get(key) for key in ("namespace", "pod", "container")): value
                    for labels, value in query(latest)}

        expected = {("shop", "web-0", "app"): 12345, (None, None, None): 500,
                    ("shop", "web-1", r'we"ird\\\x1b\xff'): 40}
        for name, syscall, wanted in [
                (CALLS, "getppid", expected),
                ("callboard_syscall_duration_seconds_count", "getppid", expected),
                ("callboard_syscall_errors_total", "faccessat2",
                 {("shop", "web-0", "side-car"): 77})]:
            with suppress(AssertionError):
                wait_until(lambda: counts(name, syscall) == wanted, name)
            assert counts(name, syscall) == wanted
        (_, median), = query(
            "histogram_quantile(0.5, last_over_time(callboard_syscall_duration_seconds_bucket"
            '{container="app", syscall="getppid"}[5m]))')
        assert 0 < median < 33e-6
        check_with_promtool(running.metrics())


@pytest.mark.needs("go")
def test_sampling_gives_time_by_cause_and_a_profile(tmp_path, top):
    with service(top), agent("--cgroup", top) as running:
        before = running.metrics()
        asked = time.time()
        raw = run("go", "tool", "pprof", "-raw", "-symbolize=none",
                  f"{running.url}/debug/pprof/profile?seconds=2",
                  env={**os.environ, "PPROF_TMPDIR": str(tmp_path)}).stdout
        after = running.metrics()
    check_with_promtool(after)
    assert CALLS not in after.text

    def rise(name, **labels):
        return after.total(name, **labels) - before.total(name, **labels)

    # One thread has one second of wall time in each second, and spends it asleep.
    recorded = rise("callboard_recorded_seconds_total")
    assert rise(WALL) == pytest.approx(recorded, abs=0.7)
    assert rise(WALL, syscall="clock_nanosleep", state="blocked") > recorded / 3
    assert rise("callboard_cause_seconds_total", cause="sleep") > recorded / 3
    assert after.total("process_cpu_seconds_total") > 0
    assert after.total("process_resident_memory_bytes") > 1 << 20

    assert "PeriodType: wall nanoseconds\nPeriod: 10101010\n" in raw
    assert float(re.search(r"Duration: ([\d.]+)", raw)[1]) == pytest.approx(2, abs=1)
    assert asked - 10 < pprof_start(raw) <= time.time()
    saved, = tmp_path.glob("*.pb.gz")
    assert re.search(r"clock_nanosleep\n(.*\n){0,3} +pause\n +<module>", pprof(saved, "-traces"))
    # Some forty sleeps in two intervals have one stack.
    assert pprof(saved, "-traces").count("cause:  sleeping") == 1


@pytest.mark.needs("go")
def test_a_profile_of_too_many_stacks_keeps_its_total(tmp_path, top):
    program = workload("many_stacks.c", "-DTHREADS=40", name="fewer_stacks")
    with agent("--cgroup", top, "--summary", "--buffer-size=128M") as running:
        client = ask_for_profile(running, 300)
        # Orders are read in turn, so the first profile has begun when this one comes.
        assert running.get("/debug/pprof/profile?seconds=1")[0] == 200
        run_in(top, program)
        running.process.terminate()
        (path := tmp_path / "profile").write_bytes(answer_of(client).partition(b"\r\n\r\n")[2])
        running.process.wait(60)
    table = pprof(path, "-top", "-sample_index=calls")
    total = int(re.search(r"of (\d+) total", table)[1])
    assert total == pytest.approx(40 * 1024, rel=0.02)
    assert total - 17000 < int(re.search(r"(\d+) .*\[other stacks\]", table)[1]) < total - 1000


REFUSALS = {
    b"\x00\xff\x16\x03 nonsense\r\n\r\n": 400,
    b"GET /metrics HTTP/9\r\n\r\n": 400,
    b"GET /metrics HTTP/1.1\r\nno colon\r\n\r\n": 400,
    b"GET /" + b"a" * 9000: 400,
    b"GET /metrics HTTP/1.1\r\n" + b"Header: value\r\n" * 700: 400,
    b"GET /metrics HTTP/1.1\r\nContent-Length: 1000000000\r\n\r\n": 413,
    b"GET /metrics HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nffffff\r\n": 413,
    b"DELETE /metrics HTTP/1.0\r\n\r\n": 501,
    b"GET /../../etc/passwd HTTP/1.0\r\n\r\n": 404,
    **{b"GET /debug/pprof/profile?%s HTTP/1.0\r\n\r\n" % query: 400
       for query in (b"seconds=0", b"seconds=301", b"seconds=-1", b"seconds=x", b"seconds",
                     b"seconds=18446744073709551617")},
}


@pytest.mark.core
def test_bad_slow_and_many_clients_harm_nothing(top):
    with agent("--cgroup", top, "--summary") as running, ExitStack() as clients:
        server = running.server_pid()
        status = status_of(server)
        assert status["Uid"].split() == status["Gid"].split() == ["65534"] * 4
        assert (int(status["CapPrm"], 16), status["NoNewPrivs"]) == (0, "1")
        assert not re.search("bpf-map|perf_event", Path(f"/proc/{server}/maps").read_text())

        # The oversized ones never end, so the refusal does not wait for that.
        for request, code in REFUSALS.items():
            with running.connect(request) as client:
                assert client.recv(100).split()[1] == b"%d" % code, request[:60]
        assert answer_of(running.connect(b"HEAD /metrics HTTP/1.0\r\n\r\n")).endswith(b"\r\n\r\n")

        # More at once than it has room for: each gets its answer.
        os.kill(server, signal.SIGSTOP)
        burst = [running.connect(b"GET /healthz HTTP/1.0\r\n\r\n") for _ in range(400)]
        os.kill(server, signal.SIGCONT)
        assert all(answer_of(client).endswith(b"ok\n") for client in burst)

        profiles = [clients.enter_context(ask_for_profile(running, 300)) for _ in range(5)]
        (refused,), _, _ = select.select(profiles, [], [], 60)
        assert b" 503 " in answer_of(refused)
        profiles.remove(refused)
        for _ in range(400):
            clients.enter_context(running.connect(b"GET /metr"))
        for _ in range(20):
            clients.enter_context(running.connect(b"GET /metrics HTTP/1.1\r\n\r\n" * 1000))
        run_in(top, tenant(), 5000)
        running.metrics_once(lambda now: now.total(CALLS, syscall="getppid") == 5000, "the calls")
        assert len(os.listdir(f"/proc/{server}/fd")) < 270
        assert select.select(profiles, [], [], 0)[0] == []

        # A client that leaves gives up its place. The end of the agent completes the others.
        profiles.pop().close()
        wait_until(lambda: running.get("/debug/pprof/profile?seconds=1")[0] == 200, "a place")
        running.process.terminate()
        for client in profiles:
            assert re.match(rb"HTTP/1.0 200 .*?\r\n\r\n\x1f\x8b", answer_of(client), re.S)
        running.process.wait(60)
    assert not Path(f"/proc/{server}").exists()


def test_the_static_program_serves_and_ends_if_its_server_dies(top):
    with agent("--cgroup", top, program=BUILD / "callboard-static", status=1) as running:
        assert running.metrics().total("callboard_series_limit") == 20000
        os.kill(running.server_pid(), signal.SIGKILL)
        running.process.wait(60)
        assert "the process that answers HTTP has died" in running.messages()


def test_series_and_memory_stay_flat_while_containers_come_and_go(top, sandbox):
    node = Node(sandbox, top, "containerd")
    with agent("--cgroup", top, "--summary", "--max-series=1000", "--forget-after=0",
               prefix=on_node(sandbox)) as running:
        def churn(first):
            """Gives the recorder's own memory once 100 containers have come and gone."""
            with ExitStack() as containers:
                for number in range(first, first + 100):
                    cgroup = node.link(f"jobs/job-{number}/task-{number}")
                    cgroup.mkdir(parents=True)
                    containers.enter_context(background([*entering(cgroup), "sleep", "600"]))
                full = running.metrics_once(lambda now: "(other)" in now.containers(), "overflow")
            assert 800 < len(full.containers()) == full.total("callboard_series") <= 1000
            check_with_promtool(full)
            remove_cgroup(top / "kubepods")
            running.metrics_once(lambda now: not now.containers(), "the series to go")
            return int(status_of(running.process.pid)["RssAnon"].split()[0])

        first_kb = churn(0)
        # The recorder's caches of stacks and names, which have limits, are still filling.
        assert churn(100) < first_kb + 6000


@pytest.mark.parametrize("flags, message", [
    ([], "nothing to watch"),
    (["-p1", "--listen=example.org:80"], "is not an IP address and a port"),
    (["-p1", "--listen=127.0.0.1"], "is not an IP address and a port"),
    (["-p1", "--listen=:65536"], "is not an IP address and a port"),
    (["-p1", "-e", "read"], "needs --summary"),
    (["-p1", "--summary", "-s", "10"], "need single calls"),
    (["-p1", "--max-series=5"], "--max-series"),
])
def test_bad_flags(flags, message):
    own = [flag.replace("-p1", f"-p{os.getpid()}") for flag in flags]
    assert message in callboard("agent", *own, status=2).stderr


def test_a_port_in_use_is_refused_before_the_command_runs(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = "127.0.0.1:%d" % taken.getsockname()[1]
        done = callboard("agent", "--listen", address, "--", "touch", tmp_path / "ran", status=125)
    assert f"listen on {address}: " in done.stderr and "in use" in done.stderr
    assert not (tmp_path / "ran").exists()
