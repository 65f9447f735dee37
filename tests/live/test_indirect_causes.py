"""Causes that no blocked thread shows: parked goroutines, pools, children and polling loops."""

import os
import re

import pytest

import golang
from causes import CAUSES, FIRST, PYTHON, leading, record_load, top_cause
from conda import conda_program
from frames import line_of
from harness import BUILD, callboard, record, report, run
from servers import free_port, upstream
from waking import first_screen


@pytest.fixture(scope="module")
def upstreams():
    with upstream(0) as fast, upstream(0.3) as slow:
        yield fast, slow


@pytest.fixture(scope="module", params=golang.VERSIONS)
def gateway(request):
    return golang.go_workload(request.param, "gateway", folder="causes")


def go_line(mark):
    return line_of("causes/gateway.go", mark)


def test_a_go_handler_that_awaits_the_slow_upstream(data, gateway, upstreams):
    """The fast one is called through the same function, from a frame of the same size."""
    port = free_port()
    record_load(data, port, [gateway, port, *upstreams], "/", 8, clients=4)
    assert re.search(rf"replies from {upstreams[1]}: 8 round trips.* awaited by .*main.getPrice",
                     top_cause(data))
    result = report(data)
    assert result["requests"][0]["count"] == 8
    origin = leading(result)["origin"]
    assert origin["relation"] == "awaited by" and origin["complete"]
    assert not any(cause["kind"] == "parked" and cause["time_ns"] > 0.3e9
                   for cause in result["causes"])
    assert "main.getPrice" in callboard("report", "-i", data, "--by", "peer").stdout


@pytest.mark.parametrize("path, kind, mark", [
    ("/backoff", "sleep", "the sleep"),
    pytest.param("/stock", "lock", "the lock", marks=pytest.mark.core),
    ("/later", "parked", "the channel")])
def test_a_go_handler_that_is_parked(data, gateway, path, kind, mark):
    port = free_port()
    times = record_load(data, port, [gateway, port, "-", "-"], path, 12, clients=4)
    result = report(data)
    assert leading(result)["kind"] == kind and f"(gateway.go:{go_line(mark)})" in top_cause(data)
    parked_ns = sum(cause["time_ns"] for cause in result["causes"]
                    if cause["kind"] in ("sleep", "lock", "parked", "timer"))
    assert parked_ns == pytest.approx(sum(times) * 1e9, rel=0.2)
    assert "main.tick" not in str([cause["frames"] for cause in result["causes"]
                                   if cause["kind"] == "sleep"])
    slowest = result["requests"][0]["slowest"][0]
    assert slowest["causes"][0]["kind"] == kind
    locks = callboard("report", "-i", data, "--by", "lock").stdout
    assert ("mutex in main.takeStock" in locks) == (kind == "lock")


def test_a_go_handler_that_awaits_a_worker_is_not_the_cause(data, gateway):
    port = free_port()
    record_load(data, port, [gateway, port, "-", "-"], "/render", 12, clients=4)
    assert re.search(r"running.* main.render", top_cause(data))


def test_more_go_requests_than_can_be_watched_are_a_lower_bound(data, gateway):
    port = free_port()
    record_load(data, port, [gateway, port, "-", "-"], "/backoff", 400, clients=200)
    assert re.search(r"sleeping: at least", top_cause(data))


@pytest.mark.parametrize("version", golang.VERSIONS)
def test_a_go_command_that_sleeps(data, version):
    record(data, *FIRST, golang.go_workload(version, "switches"), "nap")
    golang.assert_nap_is_seen(data)
    result = report(data)
    assert leading(result)["kind"] == "sleep"
    assert sum(cause["time_ns"] for cause in result["causes"] if cause["kind"] == "timer") < 0.1e9


@pytest.mark.needs("node")
@pytest.mark.parametrize("path, relation, function", [
    ("/hash", "asked by", "hashPassword"), ("/convert", "started by", "convertImage")])
def test_work_that_node_gives_away_names_the_code_that_did(data, path, relation, function):
    port = free_port()
    record_load(data, port, ["node", CAUSES / "journal.cjs", port], path, 6)
    assert re.search(rf"{relation} .*{function} \(journal.cjs:\d+\)", top_cause(data))
    assert leading(report(data))["origin"]["relation"] == relation


@pytest.fixture(scope="module")
def pools():
    classes = BUILD / "workloads" / "pools"
    run("javac", "-d", classes, CAUSES / "Pools.java")
    return ["java", "-XX:TieredStopAtLevel=1", "-cp", classes, "Pools"]


@pytest.mark.needs("java", "javac")
def test_a_pool_that_never_parks_works_for_the_requests(data, pools):
    port = free_port()
    record_load(data, port, [*pools, port], "/", 16, clients=4)
    assert re.search(r"running.* Pools.renderInvoice", top_cause(data))


@pytest.mark.needs("java", "javac")
def test_javas_http_client_names_the_handler_that_awaits_it(data, pools, upstreams):
    port = free_port()
    record_load(data, port, [*pools, port, upstreams[1]], "/rate", 8, clients=4)
    assert re.search(rf"replies from {upstreams[1]}.* by .*Pools.fetchRate \(Pools.java:\d+\)",
                     top_cause(data))


@pytest.mark.parametrize("scene, function", [("child", "crunch"), ("thread", "doze")])
def test_the_path_goes_through_a_polling_loop(data, scene, function):
    record(data, *FIRST, PYTHON, "-S", CAUSES / "polls.py", scene)
    assert f"{function} (polls.py" in top_cause(data)
    assert any(part["polls_for"] for part in report(data)["critical_path"])
    assert "seems to poll" in callboard("report", "-i", data, "--by", "path").stdout


def test_sleeps_that_outlast_a_thread_do_not_poll_for_it(data):
    record(data, *FIRST, PYTHON, "-S", CAUSES / "polls.py", "paced")
    assert re.search(r"sleeping.* pace \(polls.py", top_cause(data))
    assert not any(part["polls_for"] for part in report(data)["critical_path"])


@pytest.mark.needs("go")
def test_a_go_function_is_shown_without_its_import_path(data, tmp_path):
    module = "example.org/a-company-with-a-long-name/services/billing-and-payments"
    (tmp_path / "ledger").mkdir()
    (tmp_path / "go.mod").write_text(f"module {module}\n")
    (tmp_path / "ledger" / "ledger.go").write_text(
        'package ledger\nimport "time"\ntype Book struct{}\n'
        "func (*Book) Settle() { time.Sleep(400 * time.Millisecond) }\n")
    (tmp_path / "main.go").write_text(
        f'package main\nimport "{module}/ledger"\nfunc main() {{ new(ledger.Book).Settle() }}\n')
    run("go", "build", "-o", "billing", cwd=tmp_path,
        env={**os.environ, "GOCACHE": str(BUILD / "go-cache")})
    record(data, *FIRST, tmp_path / "billing")
    assert "> ledger.(*Book).Settle (ledger.go:4)" in top_cause(data)


def test_an_installed_application_keeps_its_frames(data, tmp_path):
    package = tmp_path / "site-packages" / "billing"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("import time\ndef settle():\n    time.sleep(0.5)\n")
    (package / "__main__.py").write_text("import billing\nbilling.settle()\n")
    record(data, *FIRST, conda_program("python3.13", "python3"), "-m", "billing",
           env={"PYTHONPATH": str(package.parent), "PATH": "/usr/bin"})
    assert "settle (__init__.py:3)" in top_cause(data)


@pytest.mark.parametrize("after, is_shown", [("0", True), ("0.8", False)])
def test_a_probe_may_explain_a_failure_only_near_the_end(data, after, is_shown):
    record(data, "sh", "-c", f"test -e /etc/billing.$$; sleep {after}; exit 3", status=3)
    assert bool(re.search(r"billing\.\d+: ENOENT", first_screen(data))) == is_shown
