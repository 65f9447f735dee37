"""The pod of packaging/daemonset.yaml under a real kubelet and containerd, beside the example shop.

`make test-kubelet` runs it. Its name keeps it out of `make test`.
"""

import hashlib
import json
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
import yaml

from conda import conda_program
from guest import Guest
from harness import BUILD, ROOT, report, run
from roots import make_root, unpacked

GUEST = Guest("linux-image-cloud-amd64", cpus=2, timeout=1800)
TEMPLATE = yaml.safe_load((ROOT / "packaging/daemonset.yaml").read_text())["spec"]["template"]
SHOP_IMAGE = "localhost/shop:1"
# A static pod's name ends in its node's.
APP = {"namespace": "shop", "pod": "web-node", "container": "app"}

# runc cannot pivot away from an initramfs, so the story runs in a mount of it. Process 1 stays
# outside, and must see the same /run, as on a real node.
SCRIPT = """
mount -t tmpfs tmpfs /run
mkdir /node
mount --rbind / /node
cd /node
mount --move . /
METRICS_PORT={prometheus.io/port} METRICS_PATH={prometheus.io/path} chroot . sh /story
"""

# The shop's image also serves as the pause image: its own command only sleeps.
CONTAINERD = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{SHOP_IMAGE}"
"""
NETWORK = {"cniVersion": "0.4.0", "name": "pods", "plugins": [
    {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}]}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "staticPodPath": "/manifests", "fileCheckFrequency": "2s",
    "enableServer": False, "address": "127.0.0.1", "readOnlyPort": 10255,
    "authentication": {"webhook": {"enabled": False}}, "authorization": {"mode": "AlwaysAllow"},
    "makeIPTablesUtilChains": False, "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "10Mi"}, "imageGCHighThresholdPercent": 100,
}
WEB = {"metadata": {"name": "web", "namespace": "shop"}, "spec": {"containers": [
    {"name": "app", "image": SHOP_IMAGE, "command": ["/app/python3", "/app/run_shop.py"]}]}}


def make_shop_image(folder):
    """In the format of `docker save`. The node itself has no Python."""
    root = make_root(folder / "shop", {"/app/python3": sys.executable})
    library = sysconfig.get_path("stdlib")
    shutil.copytree(library, f"{root}{library}", ignore=shutil.ignore_patterns("config-*", "test"))
    shutil.copytree(ROOT / "examples", root / "app", dirs_exist_ok=True)
    run("tar", "-cf", folder / "layer", "-C", root, ".")
    digest = hashlib.sha256((folder / "layer").read_bytes()).hexdigest()
    (folder / "config").write_text(json.dumps({
        "architecture": "amd64", "os": "linux", "config": {"Cmd": ["/bin/sleep", "1d"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]}}))
    (folder / "manifest.json").write_text(json.dumps(
        [{"Config": "config", "RepoTags": [SHOP_IMAGE], "Layers": ["layer"]}]))
    run("tar", "-cf", "shop.tar", "manifest.json", "config", "layer", cwd=folder)
    return folder / "shop.tar"


def make_callboard_image(folder):
    run("objcopy", "--strip-debug", BUILD / "callboard-static", folder / "callboard")
    run(ROOT / "scripts/make-image", folder / "callboard",
        TEMPLATE["spec"]["containers"][0]["image"], folder / "callboard.tar")
    return folder / "callboard.tar"


def programs():
    debian = unpacked("amd64", "containerd", "containernetworking-plugins")
    modules = unpacked("amd64", GUEST.kernel)
    return {
        "/opt/kubelet": conda_program("kubelet"), "/opt/runc": shutil.which("runc"),
        **{f"/opt/{name}": debian / "usr/bin" / name
           for name in ("containerd", "containerd-shim-runc-v2", "ctr")},
        **{f"/opt/cni/bin/{name}": debian / "usr/lib/cni" / name
           for name in ("ptp", "host-local", "loopback")},
        **{f"/{name}": next(modules.rglob(name)) for name in ("overlay.ko", "veth.ko")},
    }


def settings(folder):
    pod = {"apiVersion": "v1", "kind": "Pod"}
    texts = {
        "/etc/containerd/config.toml": CONTAINERD,
        "/etc/cni/net.d/pods.conflist": json.dumps(NETWORK),
        "/etc/kubelet.json": json.dumps(KUBELET),
        "/pods/web.json": json.dumps({**pod, **WEB}),
        "/pods/callboard.json": json.dumps(
            {**pod, **TEMPLATE, "metadata": {**TEMPLATE["metadata"], "name": "callboard"}}),
    }
    for path, text in texts.items():
        (folder / Path(path).name).write_text(text)
    return {path: folder / Path(path).name for path in texts}


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """The folder of what kubelet.sh left."""
    folder = tmp_path_factory.mktemp("kubelet")
    script = re.sub("{(.*?)}", lambda key: TEMPLATE["metadata"]["annotations"][key[1]], SCRIPT)
    out = GUEST.boot(folder, script, {
        **programs(), **settings(folder), "/story": Path(__file__).with_suffix(".sh"),
        "/images/shop.tar": make_shop_image(folder),
        "/images/callboard.tar": make_callboard_image(folder)})
    assert (out / "finished").exists(), f"the story stopped: see the logs in {out}"
    print(f"\nThe node's logs and results are in {out}\n{(out / 'versions').read_text()}")
    return out


def test_the_agent_stays_ready_within_its_limits(node):
    agent, = (pod for pod in json.loads((node / "pods.json").read_text())["items"]
              if pod["metadata"]["name"] == "callboard-node")
    status, = agent["status"]["containerStatuses"]
    assert status["ready"] and status["restartCount"] == 0
    assert "max" not in (node / "memory.max").read_text() + (node / "cpu.max").read_text()
    assert re.search("^max 0$", (node / "memory.events").read_text(), re.M)
    for name, what in ("agent.peak", "The agent"), ("memory.peak", "With a second callboard it"):
        print(f"\n{what} took at most {int((node / name).read_text()) / 2**20:.0f} MiB")


def series(path, metric):
    """Each row's labels and value."""
    return [(dict(re.findall(r'(\w+)="(.*?)"', labels)), float(value)) for labels, value
            in re.findall(rf"^{metric}{{(.*)}} (\S+)$", path.read_text(), re.M)]


def test_the_metrics_name_the_neighbour(node):
    def seconds(name):
        return sum(value for labels, value in series(node / name, "callboard_wall_seconds_total")
                   if APP.items() <= labels.items())

    # Between the scrapes lie fifty seconds of more than ten threads.
    assert seconds("last.metrics") - seconds("first.metrics") > 400


@pytest.mark.needs("go")
def test_the_profile_has_the_neighbours_functions(node):
    text = run("go", "tool", "pprof", "-traces", "-tagfocus=pod=web-node", node / "profile.pb.gz")
    assert re.search(r"fetch_price\n +show_cart\n", text.stdout)


def test_record_traces_the_neighbour_alone(node):
    result = report(node / "pod.data", "--by", "process")
    assert {row["labels"]["pod"] for row in result["processes"]} == {APP["pod"]}
    assert any(APP.items() <= row["labels"].items() for row in result["processes"])
    assert any(row["complete"] and "fetch_price" in row["frames"] for row in result["stacks"])


def test_a_second_agent_counts_the_neighbours_calls_alone(node):
    rows = series(node / "pod.metrics", "callboard_syscalls_total")
    assert {labels["pod"] for labels, _ in rows} == {APP["pod"]}
    assert any(labels == {**APP, "syscall": "sendto"} and value for labels, value in rows)
