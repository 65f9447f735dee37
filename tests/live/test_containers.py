"""Real containers under runc, podman, Docker and containerd."""

import re
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from attaching import (Gate, background, calls_by_caller, processes, recording, tenant,
                       whole_calls_from)
from containers import require, wait_until
from harness import CALLBOARD, call_counts, report, run, stacks_of, workload
from roots import copy_into, make_root

# Paths that the host lacks, so that reading the host's files cannot pass by accident.
APP = "/only/inside/app"
REDIS = "/only/inside/redis-server"
NEIGHBOUR = "/next/door/prying-neighbour"


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    """Gives the root folder for {path: program}, made once."""
    made = {}

    def root_for(programs):
        key = str(programs)
        if key not in made:
            made[key] = make_root(tmp_path_factory.mktemp("root"), programs)
        return made[key]

    yield root_for
    for root in made.values():
        shutil.rmtree(root)


@pytest.fixture
def gates(sandbox):
    """A folder that containers and the test share, with a path short enough for a socket."""
    folder = Path(tempfile.mkdtemp(dir=sandbox.folder))
    folder.chmod(0o777)
    return folder


def perf_script(sandbox, data, *flags):
    return sandbox.run("perf", "script", "-i", data, *flags).stdout


def build_id(binary):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)[1]


def connect(path):
    connection = socket.socket(socket.AF_UNIX)
    wait_until(lambda: connection.connect_ex(str(path)) == 0, "redis")
    return connection


def ask(connection, command):
    connection.sendall(command + b"\r\n")
    return connection.recv(100)


@pytest.mark.needs("perf", "redis-check-rdb")
def test_redis_by_name_beside_a_busy_neighbour(runtime, sandbox, roots, gates, data):
    # Debian's redis-server is a link to this program, in a package that would start a daemon.
    root = roots({REDIS: shutil.which("redis-check-rdb"), NEIGHBOUR: tenant("prying_work")})
    runtime.start("cache", root, REDIS, "--port", "0", "--unixsocket", "/gates/redis",
                  "--appendonly", "yes", "--appendfsync", "always", "--save", "", "--dir", "/tmp",
                  mounts={"/gates": gates})
    runtime.start("cache-neighbour", root, NEIGHBOUR, str(10**12))
    redis_pid, neighbour_pid = runtime.pid("cache"), runtime.pid("cache-neighbour")
    with connect(gates / "redis") as connection:
        assert ask(connection, b"PING") == b"+PONG\r\n"
        with recording(data, "--container", "cache", sandbox=sandbox):
            for i in range(200):
                assert ask(connection, b"SET key %d" % i) == b"+OK\r\n"
    runtime.remove_all()

    result = report(data)
    counts = call_counts(result)
    assert result["scope"].startswith(f"cache ({runtime.name}")
    assert (counts["fdatasync"], counts["write"]) == (200, 400)
    assert not any(result["lost"][kind] for kind in ("syscalls", "exits", "binaries"))
    assert processes(data, "pid") == [redis_pid]
    assert calls_by_caller(result, "fdatasync") == {"flushAppendOnlyFile": 200}
    script = perf_script(sandbox, data, "--show-task-events", "--show-switch-events")
    entries = [text for text in script.split("\n\n") if "sys_enter: NR 75 " in text]
    assert len(entries) == 200
    assert all(re.search(r"fdatasync.*\n.* flushAppendOnlyFile\+", text) for text in entries)

    content = data.read_bytes()
    for trace in b"prying", b"neighbour", bytes.fromhex(build_id(tenant("prying_work"))):
        assert trace not in content
    assert not re.search(rf"(pid[=:]|pid/tid:|^\S+) *{neighbour_pid}\b", script, re.MULTILINE)


@pytest.mark.needs("perf")
def test_waiting_records_a_short_container_from_its_first_call(runtime, sandbox, roots, data):
    root = roots({APP: tenant("first_work"), NEIGHBOUR: tenant("prying_work")})
    with recording(data, "--container", "late", "--wait", sandbox=sandbox, ends_itself=True):
        runtime.run("later", root, NEIGHBOUR, "100")
        runtime.run("late", root, APP, "100")
    result = report(data)
    assert whole_calls_from(result, "first_work") == 100
    # The runtime was still setting the container up.
    assert call_counts(result)["pivot_root"] == 1
    label, = (row["name"] for row in result["containers"])
    assert label.startswith(f"late ({runtime.name}")
    assert b"prying" not in data.read_bytes()
    assert perf_script(sandbox, data).count(" first_work+") >= 100


@pytest.mark.needs("perf")
def test_two_containers_with_different_binaries_at_one_path(docker, sandbox, roots, gates, data):
    works = {"first_work": 100, "second_work": 70}
    gate = {work: Gate(gates, work) for work in works}
    for work, calls in works.items():
        docker.start(work, roots({APP: tenant(work)}), APP, str(calls), gate[work].inside,
                     mounts=gate[work].mounts)
        gate[work].await_arrival()
    with recording(data, "--cgroup", sandbox.cgroup, "-F", "0", sandbox=sandbox):
        for work in works:
            gate[work].open()
            sandbox.run("docker", "wait", work)
    docker.remove_all()
    result = report(data)
    assert calls_by_caller(result) == works
    assert sorted(row["name"].split()[0] for row in result["containers"]) == sorted(works)
    entries = [text for text in perf_script(sandbox, data).split("\n\n") if "enter: NR 110" in text]
    assert {work: sum(f" {work}+" in text for text in entries) for work in works} == works


def test_a_binary_replaced_on_overlayfs_while_it_runs(docker, sandbox, roots, gates, data):
    gate = Gate(gates)
    root = roots({APP: tenant("first_work"), NEIGHBOUR: tenant("prying_work")})
    docker.start("web", root, APP, "100", gate.inside, mounts=gate.mounts)
    assert docker.inspect("web")["Driver"] == "overlay2"
    gate.await_arrival()
    sandbox.run("docker", "exec", "web", "mv", NEIGHBOUR, APP)
    with recording(data, "--container", "web", sandbox=sandbox, ends_itself=True):
        gate.open()
    assert calls_by_caller(report(data)) == {"first_work": 100}


def test_processes_that_live_a_millisecond(docker, sandbox, roots, gates, data):
    script = f"until [ -e /gates/gate ]; do sleep 0.01; done; for i in $(seq 200); do {APP} 1; done"
    docker.start("batch", roots({APP: tenant("first_work")}), "sh", "-c", script,
                 mounts={"/gates": gates})
    with recording(data, "--container", "batch", sandbox=sandbox, ends_itself=True):
        Gate(gates).open()
    assert whole_calls_from(report(data), "first_work") == 200


def test_docker_names_ids_and_prefixes(docker, sandbox, roots, data):
    docker.start("web", roots({}), "sleep", "1000")
    full = docker.inspect("web")["Id"]
    without_client = {"PATH": str(Path(shutil.which("nsenter")).parent), "DOCKER_HOST": None}
    for typed, env in ("/web", {}), (full, {}), (full[:6], {}), ("web", without_client):
        sandbox.callboard("record", "-o", data, "--container", typed, "--duration", "1ms", env=env)
        assert report(data)["scope"] == f"web (docker {full[:8]})"

    message = sandbox.callboard("record", "-o", data, "--container", "wbe", status=1).stderr
    assert 'no container named "wbe"' in message and f"web (docker {full[:8]})" in message
    message = sandbox.callboard("record", "-o", data, "--container", "web", status=1,
                                env={"DOCKER_HOST": f"unix://{sandbox.folder}/absent.sock"}).stderr
    assert f"docker {full[:8]}" in message and "absent.sock" in message


def test_containerd_by_name(docker, sandbox, roots, gates, data, tmp_path):
    gate = Gate(gates)
    root = shutil.copytree(roots({APP: tenant("first_work")}), tmp_path / "root", symlinks=True)
    with background("ctr", "--address", docker.containerd, "run", "--rm", "--rootfs",
                    "--cgroup", f"{sandbox.cgroup}/plain",
                    "--mount", f"type=bind,src={gates},dst=/gates,options=rbind:rw",
                    root, "worker", APP, 100, gate.inside, popen=sandbox.popen) as client:
        gate.await_arrival()
        with recording(data, "--container", "worker", sandbox=sandbox, ends_itself=True):
            gate.open()
        assert client.wait(60) == 0
    result = report(data)
    assert result["scope"] == "worker (containerd)"
    assert calls_by_caller(result) == {"first_work": 100}


def test_the_recorder_in_a_privileged_container(podman, sandbox, roots, gates):
    gate = Gate(gates)
    podman.start("web", roots({APP: tenant("first_work")}), APP, "100", gate.inside,
                 mounts=gate.mounts)
    gate.await_arrival()
    script = ("callboard record -o /gates/perf.data --container web 2>/gates/log & "
              "until grep -q recording /gates/log || ! kill -0 $!; do sleep 0.01; done; "
              "touch /gates/gate; wait $! || ! cat /gates/log >&2")
    store = "/var/lib/containers"
    podman.run("recorder", roots({"/bin/callboard": CALLBOARD}), "sh", "-c", script,
               mounts={**gate.mounts, store: store}, privileged=True)
    assert calls_by_caller(report(gates / "perf.data")) == {"first_work": 100}


def test_capabilities_in_place_of_root(runc, sandbox, roots, gates):
    require("setpriv")
    gate = Gate(gates)
    runc.start("web", roots({APP: tenant("first_work")}), APP, "100", gate.inside,
               mounts=gate.mounts)
    gate.await_arrival()
    home = sandbox.path("/run/nobody")
    copy_into(home, "callboard", CALLBOARD)
    home.chmod(0o777)
    capabilities = "-all,+bpf,+perfmon,+sys_ptrace"
    drop = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
            f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"]
    with recording("/run/nobody/perf.data", "-p", runc.pid("web"), sandbox=sandbox, prefix=drop,
                   program="/run/nobody/callboard", env={"HOME": "/run/nobody"}, ends_itself=True):
        gate.open()
    assert (home / "perf.data").stat().st_uid == 65534
    assert calls_by_caller(report(home / "perf.data")) == {"first_work": 100}


PLANTS = {
    "honest": "cp /honest {path}",
    "fifo": "mkfifo {path}",
    "absolute-link": "ln -s {secret} {path}",
    "relative-link": "ln -s ../../../../../../../../../..{secret} {path}",
    "device-link": "ln -s /dev/zero {path}",
    "huge": "truncate -s 1024G {path}",
}


def record_with_plant(runc, gates, data, program, command, secret, plant, path):
    """`secret` is on the host. Only the honest container has a copy."""
    gate = Gate(gates)
    root = make_root(data.parent / "root", {APP: program})
    if plant == "honest":
        copy_into(root, "honest", secret)
    runc.start("planter", root, "sh", "-ec", f"""
        mkdir -p {Path(path).parent}
        {PLANTS[plant].format(path=path, secret=secret)}
        touch {gate.inside}.ready
        until [ -e {gate.inside} ]; do sleep 0.01; done
        {command}""", mounts=gate.mounts)
    shutil.rmtree(root)
    gate.await_arrival()
    with recording(data, "--container", "planter", sandbox=runc.sandbox,
                   env={"HOME": str(data.parent)}):
        gate.open()
        wait_until((gates / "done").exists, "the workload")
    return stacks_of(report(data), "getppid")


@pytest.mark.parametrize("plant", PLANTS)
def test_a_planted_perf_map(runc, gates, data, tmp_path, plant):
    secret = tmp_path / "secret.map"
    secret.write_text("70000000 1000 secret_name\n")
    stacks = record_with_plant(runc, gates, data, workload("fixed_jit.c"),
                               f"exec {APP} /gates/done", secret, plant, "/tmp/perf-1.map")
    assert sum(row["calls"] for row in stacks if "main" in row["frames"]) == 10
    assert (b"secret_name" in data.read_bytes()) == (plant == "honest")


@pytest.mark.parametrize("plant", PLANTS)
def test_a_planted_debug_file(runc, gates, data, tmp_path, plant):
    original, stripped, secret = tenant("secret_name"), tmp_path / "app", tmp_path / "app.debug"
    run("objcopy", "--only-keep-debug", original, secret)
    run("strip", "-o", stripped, original)
    digits = build_id(original)
    stacks = record_with_plant(runc, gates, data, stripped,
                               f"{APP} 10; touch /gates/done; sleep 1000", secret, plant,
                               f"/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")
    assert any(row["calls"] == 10 and row["complete"] for row in stacks)
    assert (b"secret_name" in data.read_bytes()) == (plant == "honest")
