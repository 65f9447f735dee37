"""Real container runtimes for the tests, kept apart from any that the machine runs itself.

Everything happens in a Sandbox: mount and network namespaces with empty state folders, and a
cgroup parent of its own. The three runtimes have the same methods; see Runtime.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest

from harness import CALLBOARD, run
from roots import unpacked

CGROUPS = Path("/sys/fs/cgroup")
V2_TREE = CGROUPS / "unified" if (CGROUPS / "unified").is_dir() else CGROUPS

ISOLATE = """
for folder in /run /var/lib /var/log /dev/shm; do mount -t tmpfs -o mode=755 tmpfs $folder; done
mkdir -p /run/etc/upper /run/etc/work
mount -t overlay -o lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work overlay /etc
rm -rf /etc/docker /etc/containerd /etc/containers/storage.conf /etc/containers/containers.conf
echo ready
exec cat
"""


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def remove_cgroup(folder):
    """Removes a subtree, and with it any process that a failed test left there."""
    def is_gone(cgroup):
        try:
            for pid in (cgroup / "cgroup.procs").read_text().split():
                os.kill(int(pid), 9)
            cgroup.rmdir()
        except OSError:
            pass
        return not cgroup.exists()

    for path, _, _ in os.walk(folder, topdown=False):
        wait_until(lambda: is_gone(Path(path)), f"{path} to empty")


class Sandbox:
    def __init__(self, isolate=ISOLATE):
        # Short, since the paths of sockets are limited to 108 bytes.
        self.folder = Path(tempfile.mkdtemp(prefix="callboard-"))
        self.cgroup = f"/callboard-test-{uuid.uuid4().hex[:8]}"
        self.env = {"HOME": str(self.folder), "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
        self.holder = subprocess.Popen(["unshare", "--mount", "--net", "sh", "-ec", isolate],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline() == b"ready\n"
        self.enter = ["nsenter", "--target", str(self.holder.pid), "--mount", "--net"]

    def path(self, inside):
        """The way from outside to a file of the sandbox."""
        return Path(f"/proc/{self.holder.pid}/root{inside}")

    def environment(self, changes):
        """A change to None removes a variable."""
        return {name: value for name, value in {**self.env, **dict(changes)}.items() if value}

    def run(self, *command, env=(), **options):
        return run(*self.enter, *command, env=self.environment(env), **options)

    def callboard(self, *args, **options):
        return self.run(CALLBOARD, *args, **options)

    def popen(self, *command, env=(), **options):
        options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.Popen([*self.enter, *map(str, command)], env=self.environment(env),
                                **options)

    def close(self):
        for folder in [*CGROUPS.glob(self.cgroup[1:]), *CGROUPS.glob("*" + self.cgroup)]:
            remove_cgroup(folder)
        self.holder.communicate()
        shutil.rmtree(self.folder)


class Runtime:
    """Runs containers from a root folder (see roots.make_root), which they leave unchanged.

    Options of start() and run(): `mounts` is {path inside: folder}; `seccomp` is the path of a
    profile; `privileged` also shares the host's pids and cgroups.
    """

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.names = set()

    def start(self, name, root, *command, **options):
        """Returns once the container runs."""
        self.names.add(name)
        with tempfile.TemporaryFile("w+") as log:
            words = self.command_line(name, root, command, ["--detach"], **options)
            status = self.sandbox.popen(*words, stdout=log, stderr=log).wait(120)
            log.seek(0)
            assert status == 0, log.read()

    def run(self, name, root, *command, status=0, **options):
        """Runs a container to its end, and removes it."""
        self.names.add(name)
        done = self.sandbox.run(*self.command_line(name, root, command, [], **options),
                                status=status)
        self.remove(name)
        return done

    def remove(self, name):
        self.sandbox.run(*self.client, *self.removal, name, status=None)
        self.names.discard(name)

    def remove_all(self):
        for name in list(self.names):
            self.remove(name)


class Runc(Runtime):
    name = "runc"
    client = ["runc"]
    removal = ["delete", "--force"]

    def command_line(self, name, root, command, flags, mounts=(), seccomp=None):
        bundle = Path(tempfile.mkdtemp(dir=self.sandbox.folder))
        shutil.copytree(root, bundle / "rootfs", symlinks=True)
        run("runc", "spec", "--bundle", bundle)
        spec = json.loads((bundle / "config.json").read_text())
        spec["root"]["readonly"] = False
        spec["process"].update(terminal=False, args=[str(word) for word in command])
        spec["linux"]["cgroupsPath"] = f"{self.sandbox.cgroup}/{bundle.name}"
        spec["mounts"] += [{"destination": inside, "source": str(folder), "options": ["rbind"]}
                           for inside, folder in dict(mounts).items()]
        if seccomp:
            spec["linux"]["seccomp"] = json.loads(Path(seccomp).read_text())
        (bundle / "config.json").write_text(json.dumps(spec))
        return ["runc", "run", "--bundle", bundle, *flags, name]

    def remove(self, name):
        state = self.sandbox.run("runc", "state", name, status=None).stdout
        super().remove(name)
        if state:
            shutil.rmtree(json.loads(state)["bundle"])

    def pid(self, name):
        return json.loads(self.sandbox.run("runc", "state", name).stdout)["pid"]


class Engine(Runtime):
    """What Docker and podman share: podman's command line is modelled on Docker's."""

    def __init__(self, sandbox):
        super().__init__(sandbox)
        self.images = {}

    def image(self, root):
        """The image of a root folder. Anything else is taken to name one already."""
        if not isinstance(root, Path):
            return root
        if root not in self.images:
            archive = self.sandbox.folder / "image.tar"
            self.images[root] = f"localhost/root{len(self.images)}"
            run("tar", "-cf", archive, "-C", root, ".")
            self.sandbox.run(*self.client, "import", archive, self.images[root])
            archive.unlink()
        return self.images[root]

    def command_line(self, name, root, command, flags, mounts=(), seccomp=None, privileged=False):
        flags = flags + [f"--volume={folder}:{inside}" for inside, folder in dict(mounts).items()]
        if seccomp:
            flags.append(f"--security-opt=seccomp={seccomp}")
        if privileged:
            flags += ["--privileged", "--pid=host", "--cgroupns=host",
                      f"--volume={CGROUPS}:{CGROUPS}:ro"]
        return [*self.client, "run", "--name", name, *self.confinement(), *flags, self.image(root),
                *command]

    def confinement(self):
        """The flags of `run` that keep a container inside the sandbox."""
        return ["--network=none", "--pull=never", "--ulimit=nofile=1024:1024",
                "--ulimit=nproc=1024:1024", f"--cgroup-parent={self.sandbox.cgroup}/{self.parent}"]

    def inspect(self, name):
        return json.loads(self.sandbox.run(*self.client, "container", "inspect", name).stdout)[0]

    def pid(self, name):
        return self.inspect(name)["State"]["Pid"]


class Podman(Engine):
    name = "podman"
    parent = "libpod_parent"
    client = ["podman"]
    removal = ["rm", "--force", "--time=0"]

    def __init__(self, sandbox):
        super().__init__(sandbox)
        sandbox.path("/etc/containers/storage.conf").write_text(
            '[storage]\ndriver = "vfs"\nrunroot = "/run/containers/storage"\n'
            'graphroot = "/var/lib/containers/storage"\n')
        sandbox.path("/etc/containers/containers.conf").write_text(
            '[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "file"\nruntime = "runc"\n'
            '[containers]\nlog_driver = "k8s-file"\n')


class Docker(Engine):
    """Debian's Docker, unpacked and not installed, so that no system daemon appears."""

    name = "docker"
    parent = "docker"
    client = ["docker"]
    removal = ["rm", "--force"]
    containerd = "/run/containerd/containerd.sock"

    def __init__(self, sandbox):
        super().__init__(sandbox)
        files = unpacked(run("dpkg", "--print-architecture").stdout.strip(), "docker.io",
                         "containerd")
        sandbox.env["PATH"] = f"{files}/usr/bin:{files}/usr/sbin:{sandbox.env['PATH']}"
        sandbox.env["DOCKER_HOST"] = f"unix://{sandbox.folder}/docker.sock"
        config = sandbox.folder / "containerd.toml"
        config.write_text('version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri", '
                          '"io.containerd.internal.v1.opt"]\n')
        self.daemons = []
        self.launch("containerd", "--config", config)
        wait_until(sandbox.path(self.containerd).exists, "containerd")
        self.launch("dockerd", "--host", sandbox.env["DOCKER_HOST"], "--containerd",
                    self.containerd, "--iptables=false", "--bridge=none",
                    "--exec-opt=native.cgroupdriver=cgroupfs")
        wait_until(self.answers, "dockerd")

    def launch(self, program, *args):
        with open(self.sandbox.folder / f"{program}.log", "w") as log:
            self.daemons.append(self.sandbox.popen(program, *args, stdout=log, stderr=log))

    def answers(self):
        assert self.daemons[-1].poll() is None, (self.sandbox.folder / "dockerd.log").read_text()
        return self.sandbox.run("docker", "version", status=None).returncode == 0

    def stop(self):
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait(60)


def entering(cgroup):
    """Put before a command, runs it in a cgroup."""
    return ["/bin/sh", "-ec", 'echo $$ >"$0/cgroup.procs"; exec "$@"', cgroup]


@pytest.fixture
def top():
    """A cgroup of the test's own."""
    folder = V2_TREE / f"callboard-test-{uuid.uuid4().hex[:8]}"
    folder.mkdir()
    yield folder
    remove_cgroup(folder)


@pytest.fixture(scope="session")
def sandbox():
    require("busybox", "nsenter")
    box = Sandbox()
    yield box
    box.close()


@pytest.fixture(scope="session")
def docker_daemon(sandbox):
    require("runc", "apt-get")
    daemon = Docker(sandbox)
    yield daemon
    daemon.stop()


@pytest.fixture(scope="session")
def podman_store(sandbox):
    require("runc", "podman")
    return Podman(sandbox)


@pytest.fixture
def runc(sandbox):
    require("runc")
    runtime = Runc(sandbox)
    yield runtime
    runtime.remove_all()


@pytest.fixture
def podman(podman_store):
    yield podman_store
    podman_store.remove_all()


@pytest.fixture
def docker(docker_daemon):
    yield docker_daemon
    docker_daemon.remove_all()


@pytest.fixture(params=["runc", "podman", "docker"])
def runtime(request):
    return request.getfixturevalue(request.param)
