"""The first screen names the cause that was planted in a real program, above its decoys."""

import json
import os
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from attaching import background, recording
from causes import CAUSES, FIRST, PYTHON, get, leading, record_load, top_cause
from containers import wait_until
from frames import line_of
from harness import BUILD, CALLBOARD, callboard, record, report, run, workload
from servers import free_port, nginx, postgres, redis, serving, upstream
from waking import first_screen


@pytest.fixture(scope="module")
def slow():
    with upstream(0.3) as address:
        yield address


@pytest.fixture(scope="module")
def fast():
    with upstream(0) as address:
        yield address


@pytest.fixture(scope="module")
def database():
    with tempfile.TemporaryDirectory() as folder, postgres(Path(folder)) as server:
        yield server


@pytest.fixture
def on_disk():
    """A file that takes time to sync, as one in a tmpfs does not."""
    with tempfile.NamedTemporaryFile(dir=BUILD) as file:
        yield os.path.realpath(file.name)


@pytest.fixture(scope="module")
def gateway():
    program = BUILD / "workloads" / "gateway"
    run("go", "build", "-o", program, CAUSES / "gateway.go",
        env={**os.environ, "GOCACHE": str(BUILD / "go-cache")})
    return program


@pytest.fixture(scope="module")
def quotes():
    classes = BUILD / "workloads" / "quotes"
    run("javac", "-d", classes, CAUSES / "Quotes.java")
    return ["java", "-XX:TieredStopAtLevel=1", "-cp", classes, "Quotes"]


@pytest.mark.needs("node")
def test_a_timer_in_node(data):
    record(data, "node", "-e", "setTimeout(() => {}, 1500)", preexec_fn=lambda: os.nice(-15))
    assert re.match(r"1\.[45]\d s +\d+% waiting for a timer", top_cause(data))
    assert "never returned" not in callboard("report", "-i", data).stdout


@pytest.mark.core
@pytest.mark.needs("curl")
def test_curl_waits_for_its_server(data, slow):
    times = record(data, *FIRST, "curl", "-s", "--noproxy", "*", "-o", "/dev/null", "-w",
                   "%{time_pretransfer} %{time_starttransfer}", slow).stdout.split()
    assert f"replies from {slow}: 1 round trip" in top_cause(data)
    result = report(data)
    cause, peer = leading(result), result["peers"][0]
    assert (cause["kind"], cause["on"], cause["count"]) == ("peer", slow, 1)
    assert "curl_easy_perform" in cause["frames"]
    measured_ns = (float(times[1]) - float(times[0])) * 1e9
    assert peer["time_ns"] == pytest.approx(measured_ns, rel=0.1)
    assert cause["time_ns"] == pytest.approx(measured_ns, rel=0.1)
    assert [(row["kind"], row["on"]) for row in result["peers"]] == \
        [("peer", slow), ("connect", slow)]


def test_a_blocking_client_among_sleepers(data, slow):
    record(data, *FIRST, workload("causes/troubles.c"), "ask", slow.split(":")[1])
    assert re.search(rf"replies from {slow}.* ask_server \(troubles.c:\d+\)", top_cause(data))
    assert "heartbeat" not in first_screen(data).split("Waiting for work")[0].split("Where the")[0]


def test_what_gets_no_reply_by_design_is_no_wait_for_a_peer(data):
    with socket.create_server(("127.0.0.1", 0)) as sink:
        record(data, *FIRST, workload("causes/troubles.c"), "ship", sink.getsockname()[1])
    assert "waiting for a timer" in top_cause(data)
    assert [row["kind"] for row in report(data)["peers"]] == ["connect"]


def test_a_server_that_never_answers_a_client_that_we_attach_to(data):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        port = mute.getsockname()[1]
        with background([workload("causes/troubles.c"), "ask", str(port)]) as client:
            connection, _ = mute.accept()
            connection.recv(100)
            wait_until(lambda: Path(f"/proc/{client.pid}/stat").read_text().split()[2] == "S",
                       "the client to block")
            callboard("record", "-o", data, "-p", client.pid, "--duration", "300ms")
    assert re.search(rf"replies from 127.0.0.1:{port}.* ask_server", top_cause(data))


@pytest.mark.parametrize("way", ["tcp", "unix"])
def test_a_python_handler_makes_200_queries(data, database, way):
    pytest.importorskip("psycopg2")
    port = free_port()
    times = record_load(data, port, [PYTHON, CAUSES / "shop.py", port, getattr(database, way)],
                        "/orders", 4)
    peer = f"127.0.0.1:{database.port}" if way == "tcp" else \
        f"unix:{database.folder}/.s.PGSQL.{database.port}"
    handler, query = (line_of("causes/shop.py", mark) for mark in ("handler's line", "the query"))
    cause = top_cause(data)
    assert f"replies from {peer}" in cause and re.search(r" 20[0-4] a request", cause)
    assert f"orders (shop.py:{handler}) > load_balance (shop.py:{query})" in cause
    served, = report(data)["requests"]
    assert (served["on"], served["count"]) == (f"127.0.0.1:{port}", 4)
    assert served["time_ns"] == pytest.approx(sum(times) * 1e9, rel=0.1)
    assert served["slowest"][0]["causes"][0]["on"] == peer
    assert f"replies from {peer}" in callboard("report", "-i", data, "--by", "request").stdout


def test_a_sleep_in_an_async_handler(data):
    pytest.importorskip("uvicorn")
    port = free_port()
    record_load(data, port, [PYTHON, CAUSES / "shop.py", port], "/limited", 8, clients=4)
    line = line_of("causes/shop.py", "holds up the loop")
    assert re.search(rf"sleeping in the event loop.* legacy_ratelimit \(shop.py:{line}\)",
                     top_cause(data))
    assert not any("refresh_cache" in cause["frames"] and cause["kind"] == "sleep"
                   for cause in report(data)["causes"])


def test_a_timer_that_a_request_awaits(data):
    pytest.importorskip("uvicorn")
    port = free_port()
    record_load(data, port, [PYTHON, CAUSES / "shop.py", port], "/later", 3)
    cause = leading(report(data))
    assert cause["kind"] == "timer" and cause["time_ns"] == pytest.approx(0.6e9, rel=0.1)


@pytest.mark.needs("node")
def test_node_syncs_a_file_in_its_handler(data, on_disk):
    port = free_port()
    record_load(data, port, ["node", CAUSES / "journal.cjs", port, on_disk], "/journal", 30)
    assert re.search(rf"fsync on {on_disk}.* appendToJournal \(journal.cjs:\d+\)", top_cause(data))


@pytest.mark.needs("node")
def test_an_event_loop_waits_for_its_upstream(data, slow):
    port = free_port()
    record_load(data, port, ["node", CAUSES / "journal.cjs", port, "-", slow], "/", 8, clients=4)
    assert f"replies from {slow}: 8 round trips" in top_cause(data)


@pytest.mark.needs("node")
def test_a_busy_event_loop_does_not_blame_its_upstream(data):
    port = free_port()
    with upstream(0.01) as quick:
        record_load(data, port, ["node", CAUSES / "journal.cjs", port, "-", quick], "/busy", 8)
    assert re.search(r"running.* priceOrders", top_cause(data))


def test_a_thread_that_was_woken_before_a_request_does_not_work_for_it(data):
    with background([PYTHON, CAUSES / "chores.py"], stdout=subprocess.PIPE) as server:
        address = "127.0.0.1", int(server.stdout.readline())
        with recording(data, "-p", server.pid), socket.create_connection(address) as client:
            for _ in range(3):
                assert client.send(b"?") and client.recv(1) == b"!"
    result = report(data)
    assert result["ranked_by"] == "requests" and "handle" in leading(result)["frames"]
    assert not any("do_chores" in cause["frames"] for cause in result["causes"])


@pytest.mark.needs("node")
def test_a_slow_name_server(data):
    look_up = "require('dns').lookup('db.test', (error) => process.exit(error ? 1 : 0))"
    run("unshare", "--mount", "--net", *FIRST, PYTHON, CAUSES / "slow_names.py", CALLBOARD,
        "record", "-o", data, "--", "node", "-e", look_up)
    assert re.search(r"replies from the name server 127.0.0.77:53.* getaddrinfo", top_cause(data))


@pytest.mark.needs("go")
def test_go_calls_a_fast_and_a_slow_upstream(data, gateway, fast, slow):
    port = free_port()
    record_load(data, port, [gateway, port, fast, slow], "/", 8, clients=4)
    assert f"replies from {slow}: 8 round trips" in top_cause(data)
    peers = {row["on"]: row for row in report(data)["peers"] if row["kind"] == "peer"}
    assert (peers[fast]["count"], peers[slow]["count"]) == (80, 8)
    assert peers[slow]["median_ns"] >= 0.29e9


@pytest.mark.needs("go")
def test_go_syncs_a_file_in_a_loop(data, gateway, on_disk):
    record(data, *FIRST, gateway, on_disk)
    line = line_of("causes/gateway.go", "the sync")
    assert re.search(rf"fsync on {on_disk}.* main.saveOrder \(gateway.go:{line}\)", top_cause(data))


@pytest.mark.needs("java", "javac")
def test_a_java_handler_calls_a_slow_upstream(data, quotes, slow):
    port = free_port()
    record_load(data, port, [*quotes, port, slow], "/", 8, clients=4)
    assert re.search(rf"replies from {slow}.* Quotes.fetchQuote \(Quotes.java:\d+\)",
                     top_cause(data))


def test_nginx_as_a_proxy(data, tmp_path, slow):
    port = free_port()
    record_load(data, port, nginx(tmp_path, port, f"proxy_pass http://{slow};"), "/", 4, clients=4)
    assert f"replies from {slow}: 4 round trips" in top_cause(data)


def test_real_failures_come_before_routine_ones(data):
    port = free_port()
    record(data, workload("causes/troubles.c"), "fail", port)
    screen = " ".join(first_screen(data).split())
    assert re.search(r"settings.toml: ENOENT .* load_settings \(troubles.c", screen)
    assert re.search(rf"connect on 127.0.0.1:{port}: ECONNREFUSED .* reach_server", screen)
    assert not re.search("EAGAIN|EINVAL|ENOTTY|EINPROGRESS", screen)
    real = {row["errno"] for row in report(data)["failures"] if not row["is_routine"]}
    assert real == {"ENOENT", "ECONNREFUSED"}
    assert {row["path"] for row in report(data)["failures"] if not row["is_routine"]} == \
        {"/etc/troubles/settings.toml", f"127.0.0.1:{port}"}
    table = callboard("report", "-i", data, "--top", "all").stdout.split("Failed calls")[1]
    assert table.index("ECONNREFUSED") < table.index("EAGAIN") > table.index("settings.toml")


def test_waits_of_unknown_purpose_are_called_that_until_overruled(data):
    with background([workload("causes/troubles.c"), "hang"]) as process:
        wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 5, "the threads")
        callboard("record", "-o", data, "-p", process.pid, "--duration", "500ms")
    assert re.search(r"No cause is known.*Waits of unknown purpose.*heartbeat.*await_orders",
                     first_screen(data), re.S)
    assert not report(data)["is_idle"]
    assert "await_orders" in top_cause(data, "--busy", "^await_")
    assert report(data, "--idle", "heartbeat", "--idle", "orders$")["is_idle"]
    assert "no function" in callboard("report", "-i", data, "--idle", "absent").stderr
    assert "regular expression" in callboard("report", "-i", data, "--idle", "(", status=2).stderr


def assert_idle(data, process):
    time.sleep(0.5)
    callboard("record", "-o", data, "-p", process.pid, "--children", "--duration", "1s")
    text = callboard("report", "-i", data).stdout
    assert text.split("\n\n")[1].startswith("Idle"), text
    assert "never returned" not in text and "unknown purpose" not in text, text
    assert json.loads(callboard("report", "-i", data, "--json").stdout)["is_idle"]


@pytest.mark.parametrize("name", [
    pytest.param("redis", marks=pytest.mark.needs("redis-check-rdb")), "nginx",
    pytest.param("node", marks=pytest.mark.needs("node")),
    pytest.param("java", marks=pytest.mark.needs("java", "javac")),
    pytest.param("go", marks=pytest.mark.needs("go"))])
def test_an_idle_server_is_idle(data, tmp_path, request, name):
    port = free_port()
    command = {
        "redis": lambda: redis(tmp_path, port),
        "nginx": lambda: nginx(tmp_path, port),
        "node": lambda: ["node", CAUSES / "journal.cjs", port],
        "java": lambda: [*request.getfixturevalue("quotes"), port, "-"],
        "go": lambda: [request.getfixturevalue("gateway"), port, "-", "-"],
    }[name]()
    with serving(port, *FIRST, *command) as server, socket.create_connection(("127.0.0.1", port)):
        assert_idle(data, server)


def test_an_idle_postgres_is_idle(data, database):
    with pytest.importorskip("psycopg2").connect(database.tcp):
        assert_idle(data, database.process)


def test_time_across_a_loss_is_unknown(data):
    record(data, workload("causes/gap.c"), 200, flags=["--buffer-size", "1M"], status=None)
    result = report(data, "--by", "thread")
    time = result["time"]
    assert result["lost"]["syscalls"] > 100_000 and time["unknown_ns"] > 0.5e9
    assert time["user_ns"] + time["kernel_ns"] <= os.cpu_count() * result["duration_ns"]
    for thread in result["threads"]:
        assert thread["wall_ns"] == thread["end_ns"] - thread["start_ns"]
    assert not any("nap" in call["frames"] and call["syscall"] == "clock_nanosleep"
                   for call in result["open_calls"])
    text = callboard("report", "-i", data).stdout
    assert "never returned" not in text and re.search(r", unknown [\d.]+%\n", text)


@pytest.mark.needs("curl")
def test_diff_names_the_peer_that_became_slow(tmp_path, data):
    with upstream(0, 0.3) as address:
        for path in tmp_path / "old.data", data:
            record(path, *FIRST, "curl", "-s", "--noproxy", "*", address)
    assert re.search(rf"By cause\n.*\n(.*CPU.*\n( {{12}}.*\n)+)?.*slower +replies from {address}\n",
                     callboard("diff", tmp_path / "old.data", data).stdout)
    causes = json.loads(callboard("diff", tmp_path / "old.data", data, "--json").stdout)["causes"]
    assert [row["changes"] for row in causes if row["kind"] == "peer"] == [["slower"]]


def test_with_contents_requests_and_round_trips_have_their_first_line(data, tmp_path, slow):
    port = free_port()
    with serving(port, *nginx(tmp_path, port, f"proxy_pass http://{slow}/quote;")) as server, \
            recording(data, "-p", server.pid, "--children", "-s", "64"):
        get(port, "/?user=7")
    assert '"GET /quote?user=7 HTTP/1.0"' in top_cause(data)
    assert '"GET /?user=7 HTTP/1.1"' in callboard("report", "-i", data, "--by", "request").stdout


def test_files_past_the_limit_of_rows_do_not_split_a_cause(data, tmp_path):
    script = "import os\nfor i in range(40000): os.mknod(f'{os.sys.argv[1]}/{i}')"
    record(data, "/usr/bin/python3", "-S", "-c", script, tmp_path, flags=["--buffer-size", "64M"])
    titles = [cause["title"] for cause in report(data)["causes"]]
    assert [title for title in titles if "mknod" in title] == ["mknodat on very many files"]
