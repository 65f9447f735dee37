"""Reading anyone's perf.data: public files beside perf, and made-up ones with known contents."""

import csv
import json
import re
import resource
from pathlib import Path

import pytest

import made_up_perf
from harness import CALLBOARD, SHARED, callboard, report, run
from perf_tools import dump, perf, perf_samples_by_event

PUBLIC = SHARED / "perf-data"


def public_files(counted_by=""):
    if not PUBLIC.is_dir():
        return [pytest.param(None, 0, marks=pytest.mark.skip(f"{PUBLIC} is absent"))]
    with (PUBLIC / "files.tsv").open() as table:
        return [pytest.param(PUBLIC / row["file"], int(row["samples"]), id=row["file"])
                for row in csv.DictReader(table, delimiter="\t")
                if row["counted_by"].startswith(counted_by)]


def public(name):
    if not PUBLIC.is_dir():
        pytest.skip(f"{PUBLIC} is absent")
    return PUBLIC / name


def samples_of(listing):
    return [row for row in listing["data"] if row["type"] == "SAMPLE"]


@pytest.mark.parametrize("path, samples", public_files())
def test_every_public_file_gives_its_samples(path, samples):
    done = callboard("dump", "--json", path)
    listing = json.loads(done.stdout)
    assert not done.stderr
    assert listing["records"]["SAMPLE"] == len(samples_of(listing)) == samples
    piped = json.loads(run("sh", "-c", 'cat "$0" | "$1" report --json -i -', path,
                           CALLBOARD).stdout)
    assert piped["samples"]["total"] + 2 * sum(row["calls"] for row in piped["syscalls"]) == samples


def perf_listing(path):
    """The kernel's records by type, and each sample's pid, tid, time, ip and callchain."""
    text = run("perf", "report", "-f", "-D", "-i", path, status=None).stdout
    counts, samples = {}, []
    for time, kind, rest in re.findall(
            r"^(?:-?\d+ )??(?:(-?\d+) )?0(?:x\w+)? \[0x\w+\]: PERF_RECORD_([A-Z_2]+)"
            r"(.*(?:\n\.\.\. FP chain.*(?:\n\.\.\.\.\. .*)*)?)", text, re.M):
        counts[kind] = counts.get(kind, 0) + 1
        if kind == "SAMPLE":
            pid, tid, ip = re.search(r"\): (-?\d+)/(-?\d+): (\w+)", rest).groups()
            chain = [int(word, 16) for word in re.findall(r"^\.{5} +\d+: (\w+)", rest, re.M)]
            samples.append((int(pid), int(tid), int(time or 0), int(ip, 16), chain))
    return counts, sorted(samples)


def address(entry):
    return {"USER": 2**64 - 512, "KERNEL": 2**64 - 128}.get(entry) or int(entry, 16)


@pytest.mark.needs("perf")
@pytest.mark.parametrize("path, samples", public_files("perf"))
def test_records_and_samples_equal_perfs(path, samples):
    counts, theirs = perf_listing(path)
    listing = dump(path)
    ours = sorted((row["pid"], row["tid"], row.get("time", 0), int(row["ip"], 16),
                   [] if "stack_id" in row else [address(entry) for entry in
                                                 row.get("callchain", [])])
                  for row in samples_of(listing))
    assert len(theirs) == samples
    assert ours == theirs
    # perf's listing leaves out some of the records that only carry others or describe the file.
    for kind in ("ATTR", "FEATURE", "COMPRESSED"):
        counts.pop(kind, None)
        listing["records"].pop(kind, None)
    assert listing["records"] == counts


def test_both_byte_orders_give_the_same_calls():
    big, little = (report(public(f"synthetic/{order}-endian.data")) for order in ("big", "little"))
    assert big["syscalls"] and big == little


def test_hiperf_stack_ids_are_expanded_and_named():
    path = public("hiperf/fp.compress.data")
    packed = [row for row in samples_of(dump(path)) if "stack_id" in row]
    assert packed
    for row in packed:
        assert row["callchain"][:2] == [row["mode"], row["ip"]]
        # The id counts frames with the address 0, which the table leaves out.
        assert (int(row["stack_id"], 16) >> 23) - len(row["callchain"]) in (0, 1)
    symbols = next(row for row in dump(path, "--header")["features"] if row["bit"] == 192)
    names = {symbol["name"] for file in symbols["files"] for symbol in file["symbols"]}
    folded = callboard("export", "-i", path, "--format", "folded", "--weight", "cpu", "-o", "-")
    assert len(names & set(re.split(r";| \d+\n", folded.stdout))) > 5


def test_features_are_decoded():
    header = dump(public("quipper/perf.data.group_desc-4.14"), "--header")
    features = {row["name"]: row for row in header["features"]}
    assert features["ARCH"]["value"] == "x86_64"
    assert features["GROUP_DESC"]["groups"][0]["members"] == 2
    assert "cpu" in [pmu["name"] for pmu in features["PMU_MAPPINGS"]["pmus"]]
    assert len(features["CPU_TOPOLOGY"]["cpus"]) == features["NRCPUS"]["available"]
    assert "data" not in header


@pytest.mark.needs("perf")
@pytest.mark.parametrize("name, samples", [
    ("linux-perf-data/sleep.data", 7),
    ("linux-perf-data/fibo.compressed2.pipe.data", 547),
    ("LinuxTracepoints/perf.data", 539),
    ("simpleperf/perf_with_callchain_record.data", 21),
    ("simpleperf/perf_with_tracepoint_event_dynamic_field.data", 10),
])
def test_repair_makes_what_perf_refuses_readable(data, name, samples):
    callboard("repair", "-i", public(name), "-o", data)
    assert sum(perf_samples_by_event(data).values()) == samples


@pytest.mark.needs("perf")
def test_a_cut_file_is_read_and_repaired_in_place(data):
    whole = public("quipper/perf.data.callgraph-3.8")
    size = whole.stat().st_size * 3 // 4
    data.write_bytes(whole.read_bytes()[:size])
    before = [row for row in dump(whole)["data"] if int(row["offset"], 16) + row["size"] <= size]
    count = len(samples_of({"data": before}))
    done = callboard("report", "--json", data)
    assert json.loads(done.stdout)["samples"]["total"] == count > 0
    assert f"offset {int(before[-1]['offset'], 16) + before[-1]['size']:#x}" in done.stderr
    callboard("repair", "-i", data, "-o", data)
    assert len(perf("script", data, "-F", "tid").split()) == count
    assert data.with_name("perf.data.old").stat().st_size == size


@pytest.mark.parametrize("order", "<>")
def test_every_field_of_a_sample(data, order):
    data.write_bytes(made_up_perf.every_field(order).bytes)
    sample, = samples_of(dump(data))
    branch, = sample.pop("branches")
    assert (branch["from"], branch["to"]) == ("0x24", "0x25")
    assert sample == {
        "type": "SAMPLE", "offset": "0xb0", "size": 352, "mode": "USER", "event": "cpu-clock",
        "id": 77, "ip": "0x1000", "pid": 10, "tid": 11, "time": 12, "addr": "0x13",
        "stream_id": 14, "cpu": 15, "period": 16,
        "read": {"time_enabled": 17, "time_running": 18,
                 "values": [{"value": 19, "id": 20, "lost": 21}]},
        "callchain": ["USER", "0x22"], "raw": "01020304", "branch_hw_index": 23,
        "user_registers": {"abi_bits": 64, "0": "0x26", "2": "0x27"}, "user_stack_bytes": 8,
        "weight": 28, "data_src": "0x29", "transaction": "0x30",
        "interrupt_registers": {"abi_bits": 64, "0": "0x31", "2": "0x32"},
        "phys_addr": "0x33", "cgroup": 34, "data_page_size": 35, "code_page_size": 36,
        "aux_bytes": 8}


def test_records_are_sorted_and_an_unknown_one_is_counted(data):
    data.write_bytes(made_up_perf.out_of_order().bytes)
    assert dump(data, "--stats")["records"]["UNKNOWN_999"] == 3
    result = report(data)
    assert (result["samples"]["total"], result["duration_ns"]) == (7, 600)
    assert "3 lost" in callboard("report", data).stdout


def limit_time_and_memory():
    resource.setrlimit(resource.RLIMIT_CPU, (2, 2))
    resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))


@pytest.mark.parametrize("command", [["report"], ["dump", "--stats"]])
@pytest.mark.parametrize("byte", [0, 9])
def test_zstd_that_expands_without_end(data, command, byte):
    data.write_bytes(made_up_perf.endless_zstd(byte, records=4).bytes)
    done = callboard(*command, data, preexec_fn=limit_time_and_memory)
    assert "offset 0xae" in done.stderr
    assert ("expand" if byte else "impossible size") in done.stderr


@pytest.mark.parametrize("command", ["report", "dump"])
@pytest.mark.parametrize("contents, cause", [
    (b"PERFFILE" + bytes(200), "PERFFILE, is that of version 1"),
    (b"a text file, and a long one", "magic number at offset 0x0"),
    (b"PERFILE2\x68" + bytes(40), "ends inside its header"),
])
def test_what_cannot_be_read_is_named(data, command, contents, cause):
    data.write_bytes(contents)
    message = callboard(command, data, status=1).stderr
    assert cause in message and str(data) in message


def test_a_hostile_name_stays_text(data):
    stream = made_up_perf.Stream()
    stream.add_attr(made_up_perf.TID)
    stream.add(made_up_perf.COMM, "II16sII", 1, 1, b'\x1b[2J\n"\xff\xc2\x9b', 1, 1)
    data.write_bytes(stream.bytes)
    for flags in ([], ["--json"]):
        assert not re.search("[\x1b\x9b\udcff]", callboard("dump", data, *flags).stdout)
    assert dump(data)["data"][1]["comm"].startswith('\x1b[2J\n"')


def test_format_version_1_is_read_for_good():
    """tests/workloads/eras.c was told: early 3, late 2, fail 1, nap 20, crash 0."""
    data = Path(__file__).with_name("version_1.data")
    result = report(data)
    assert {row["frames"][1]: row["calls"] for row in result["stacks"]
            if row["syscall"] == "getppid" and row["complete"]} == {"early": 3, "late": 2}
    sleep, = (row for row in result["syscalls"] if row["name"] == "clock_nanosleep")
    assert (sleep["calls"], sleep["total_ns"]) == (1, 55097996)
    text = callboard("trace", "-i", data, "-k").stdout
    assert re.search(r'"/dev/null/inside".* ENOTDIR.*(\n >.*)*/opt/demo/eras.c:\d+', text)
    assert "killed by SIGSEGV" in text
