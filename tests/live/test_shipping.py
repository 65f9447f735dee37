"""What users get: `make install`, the packages, the image, and the commands of the first pages.

All is built once, in a clone that is then deleted, and installed in throwaway mount namespaces.
"""

import os
import re
import shlex
import shutil
from types import SimpleNamespace

import pytest

from attaching import tenant, whole_calls_from
from containers import Sandbox, require, wait_until
from harness import BUILD, ROOT, callboard, report, run
from pages import SUDO, blocks, commands
from roots import make_root

APP = "/only/inside/app"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Without optimisation the one build takes a third of the time.
MAKE = ["make", f"-j{os.cpu_count()}", "CFLAGS=-O0"]

# The system's folders take writes that vanish with the namespace.
THROWAWAY = """
mount -t tmpfs tmpfs /run
for folder in etc usr var; do
    mkdir /run/$folder /run/$folder.work
    mount -t overlay -o lowerdir=/$folder,upperdir=/run/$folder,workdir=/run/$folder.work \\
        overlay /$folder
done
rm -f /var/lib/man-db/auto-update
echo ready
exec cat
"""


def new_machine():
    machine = Sandbox(THROWAWAY)
    machine.env["PATH"] = PATH
    return machine


def shell(machine, folder, script, **options):
    return machine.run("bash", "-ec", f"{SUDO}cd {folder}\n{script}", **options)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """`machine` has run `make install`, and `folder` has what is left of the clone."""
    require("git", "scdoc", "pkg-config")
    folder = tmp_path_factory.mktemp("shipped")
    clone, stage = folder / "clone", folder / "staged tree"
    # A commit of the files as they are now, in a repository of its own.
    git = ["git", f"--git-dir={folder}/origin.git", "-c", "user.name=test", "-c", "user.email="]
    for words in (["init", "--bare"], ["--work-tree=.", "add", "."],
                  ["--work-tree=.", "commit", "-m", "test"]):
        run(*git, *words, cwd=ROOT, env={"PATH": PATH})
    run("git", "clone", f"file://{folder}/origin.git", clone, env={"PATH": PATH})

    machine = new_machine()
    try:
        def make(*words):
            machine.run(*MAKE, "-C", clone, *words, timeout=1200)

        make("install")
        make("install", f"DESTDIR={stage}", "PREFIX=/opt/tools")
        staged = files_under(stage)
        description = (stage / "opt/tools/lib/pkgconfig/callboard.pc").read_text()
        make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/tools")
        make("image", *["deb"] * bool(shutil.which("dh")))
        changes = run("git", "-C", clone, "status", "--porcelain").stdout
        (folder / "build").mkdir()
        for product in [*clone.glob("build/deb"), clone / "build/callboard-image.tar"]:
            product.rename(folder / "build" / product.name)
        shutil.rmtree(clone)
        yield SimpleNamespace(machine=machine, folder=folder, staged=staged, changes=changes,
                              description=description, left=files_under(stage))
    finally:
        machine.close()
        shutil.rmtree(folder)


@pytest.fixture(scope="module", params=["clone", "package"])
def machine(request, shipped):
    if request.param == "clone":
        yield shipped.machine
        return
    require("dh", "apt")
    machine = new_machine()
    try:
        line, = (line for line in commands("docs/getting-started.md") if "apt install" in line)
        shell(machine, shipped.folder, f"{line} ./build/deb/libcallboard{{0,-dev}}_*.deb --yes")
        yield machine
    finally:
        machine.close()


def test_destdir_prefix_and_uninstall(shipped):
    assert {f"opt/tools/{name}" for name in (
        "bin/callboard", "include/callboard/tracer.h", "lib/libcallboard.a",
        "lib/libcallboard.so.0", "share/man/man1/callboard.1",
        "share/zsh/site-functions/_callboard", "share/bash-completion/completions/callboard",
    )} <= shipped.staged
    assert all(name.startswith("opt/tools/") for name in shipped.staged)
    assert "libdir=/opt/tools/lib\n" in shipped.description
    assert shipped.left == set()
    assert shipped.changes == ""


@pytest.mark.needs("dh", "lintian")
def test_lintian_accepts_the_packages(shipped):
    packages = [path for path in shipped.folder.glob("build/deb/*.deb") if not path.match("*-dbg*")]
    assert len(packages) == 3
    done = run("lintian", "--allow-root", "--fail-on=error,warning", *packages, status=None)
    assert done.returncode == 0, done.stdout + done.stderr


def test_it_records_and_reports(machine, tmp_path):
    assert shell(machine, "/", "callboard --version").stdout == callboard("--version").stdout
    text = shell(machine, tmp_path, f"callboard record -- {tenant()} 100\n"
                                    "callboard report -e getppid").stdout
    assert "tenant_work" in text
    assert whole_calls_from(report(tmp_path / "perf.data"), "tenant_work") == 100


@pytest.mark.parametrize("link", ["", "--static"])
def test_a_program_builds_with_pkg_config_alone(machine, link, tmp_path):
    reader, tracer = blocks("docs/library.md", "c")
    # Names that the library, and libiberty within it, use for themselves.
    (tmp_path / "own.c").write_text("int error_set, correlator_create, xmalloc, rust_demangle;")
    (tmp_path / "reader.c").write_text(reader)
    (tmp_path / "tracer.c").write_text(tracer)
    text = shell(machine, tmp_path, f"""
        for name in reader tracer; do
            cc $name.c own.c {link} $(pkg-config {link} --cflags --libs callboard) -o $name
        done
        callboard record -- sleep 0.2
        ./reader
        ./tracer cat /absent
        """).stdout
    assert re.search(r"^sleep: clock_nanosleep, \d+ ms$", text, re.M)
    assert re.search(r'^openat\(.*"/absent".* ENOENT', text, re.M)
    needs = run("readelf", "--dynamic", tmp_path / "tracer").stdout
    assert ("[libcallboard.so.0]" in needs) == (not link)


def test_the_libraries_export_the_api_and_no_more(machine):
    headers = "".join(path.read_text() for path in ROOT.glob("include/callboard/*.h"))
    declared = set(re.findall(r"^CB_API [^(]*\b(\w+)\(", headers, re.M))
    folder = machine.run("pkg-config", "--variable=libdir", "callboard").stdout.strip()
    for table, name in ("--dynamic", "libcallboard.so"), ("--extern-only", "libcallboard.a"):
        listing = machine.run("nm", "--defined-only", table, f"{folder}/{name}").stdout
        assert set(re.findall(r"^\w+ [^A] (\w+)", listing, re.M)) == declared


@pytest.mark.parametrize("page", ["README.md", "docs/getting-started.md"])
def test_the_commands_of_a_page(page, shipped, tmp_path):
    ran = 0
    for line in commands(page):
        if re.match(r"(sudo )?make\b", line):
            # These would install packages, or start the tests again.
            shell(shipped.machine, ROOT, line.replace("make", f"make -n BUILD={tmp_path}/b", 1))
        elif "apt install" not in line and "--container" not in line:  # other tests run those
            done = shell(shipped.machine, tmp_path, f"{line}\ntrue")
            assert done.stdout or done.stderr or (tmp_path / "report.html").exists(), line
            ran += 1
    assert ran >= 4 and report(tmp_path / "perf.data")["stacks"]


def start_web(engine, folder):
    engine.start("web", make_root(folder / "root", {APP: tenant()}), "sh", "-c",
                 f"while {APP} 100; do sleep 0.1; done")


def test_the_readmes_container(podman, sandbox, tmp_path):
    start_web(podman, tmp_path)
    line, = (line for line in commands("README.md") if "--container" in line)
    shell(sandbox, tmp_path, f"PATH={BUILD}:$PATH\n{line}")
    assert whole_calls_from(report(tmp_path / "perf.data"), "tenant_work") >= 100


@pytest.mark.parametrize("name", ["podman", "docker"])
def test_the_image_traces_another_container(name, request, shipped, sandbox, tmp_path):
    engine = request.getfixturevalue(name)
    start_web(engine, tmp_path)
    (tmp_path / "build").symlink_to(shipped.folder / "build")
    script = blocks("docs/deploying.md", "sh")[0]
    if name == "podman":
        script = script.replace("/docker/containers", "/containers").replace("docker", "podman")
    else:
        # Docker's --privileged asks for every capability, and a test machine may lack one.
        script = script.replace("--privileged", blocks("docs/deploying.md", "text")[0].strip())
    script = script.replace(f"{name} run", shlex.join([name, "run", *engine.confinement()]))
    assert "web (" in shell(sandbox, tmp_path, script).stdout
    assert whole_calls_from(report(tmp_path / "perf.data"), "tenant_work") >= 100


def test_the_image_holds_only_the_program(shipped):
    archive = shipped.folder / "build/callboard-image.tar"
    layer = re.search(r'"Layers": \["(\S+)"\]', run("tar", "-xOf", archive, "manifest.json").stdout)
    assert run("sh", "-c", f"tar -xOf {archive} {layer[1]} | tar -t").stdout == "callboard\n"


def start_daemonsets_container(shipped, podman, sandbox, tmp_path, changes="{}"):
    """Starts it as `recorder`, on the container `web`. Returns the pod's template."""
    yaml = pytest.importorskip("yaml")
    template = yaml.safe_load((ROOT / "packaging/daemonset.yaml").read_text())["spec"]["template"]
    pod = template["spec"]
    assert pod["tolerations"] == [{"operator": "Exists"}]
    container, = pod["containers"]
    container.update(yaml.safe_load(changes))
    hosts = {volume["name"]: volume["hostPath"]["path"] for volume in pod["volumes"]}
    hosts["data"] = tmp_path
    start_web(podman, tmp_path)
    sandbox.run("podman", "load", "-i", shipped.folder / "build/callboard-image.tar")
    # A test traces only what it started.
    scope = f"--container={podman.inspect('web')['Id']}"
    podman.start("recorder", container["image"],
                 *(scope if word == "--all" else word for word in container["args"]),
                 mounts={mount["mountPath"]: hosts[mount["name"]]
                         for mount in container["volumeMounts"] if mount["name"] != "cgroups"},
                 privileged=pod["hostPID"] and container["securityContext"]["privileged"])
    wait_until(lambda: "recording" in sandbox.run("podman", "logs", "recorder").stderr, "it")
    return template


@pytest.mark.needs("curl")
def test_the_daemonsets_agent(shipped, podman, sandbox, tmp_path):
    def get(port, path):
        return run("nsenter", "--net", "--target", podman.pid("recorder"), "curl", "--fail",
                   "--noproxy", "*", f"http://127.0.0.1:{port}{path}", status=None).stdout

    template = start_daemonsets_container(shipped, podman, sandbox, tmp_path)
    notes = template["metadata"]["annotations"]
    # The pod has no mount for podman's names.
    label = f'container="podman {podman.inspect("web")["Id"][:8]}"'
    wait_until(lambda: re.search(f"^callboard_wall_seconds_total.*{label}", get(
        notes["prometheus.io/port"], notes["prometheus.io/path"]), re.M), "web's time")
    container, = template["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    probe = container["readinessProbe"]["httpGet"]
    wait_until(lambda: get(ports[probe["port"]], probe["path"]), "the probe")
    sandbox.run("podman", "stop", "--time=60", "recorder")
    assert podman.inspect("recorder")["State"]["ExitCode"] == 0


def test_the_daemonset_as_a_flight_recorder(shipped, podman, sandbox, tmp_path):
    start_daemonsets_container(shipped, podman, sandbox, tmp_path,
                               blocks("docs/deploying.md", "yaml")[0])
    sandbox.run("podman", "exec", "web", "sh", "-c",
                f"{APP} 3000000; sh -c 'kill -SEGV $$'; true")
    wait_until(lambda: list(tmp_path.glob("perf.data.*Z")), "the trigger's file")
    result = report(next(tmp_path.glob("perf.data.*Z")))
    assert result["is_sampled"] and any(
        row["complete"] and "tenant_work" in row["frames"] for row in result["stacks"])


@pytest.mark.needs("systemd-analyze")
def test_systemd_accepts_the_unit(shipped):
    unit = ROOT / "packaging/callboard@.service"
    assert blocks("docs/deploying.md", "ini")[0] in unit.read_text()
    assert "callboard" not in shipped.machine.run("systemd-analyze", "verify", unit).stderr
