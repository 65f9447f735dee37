"""Pods as the kubelet lays them out, made by hand."""

import hashlib
import shutil
import uuid


def container_id(name):
    return hashlib.sha256(name.encode()).hexdigest()


class Node:
    """The cgroups and log links of a Kubernetes node. No kubelet runs."""

    LAYOUTS = {
        "containerd": "kubepods/burstable/pod{uid}/{id}",
        "containerd-guaranteed": "kubepods/pod{uid}/{id}",
        "containerd-systemd": "kubepods.slice/kubepods-burstable.slice/"
                              "kubepods-burstable-pod{slice_uid}.slice/cri-containerd-{id}.scope",
        "cri-o": "kubepods/besteffort/pod{uid}/crio-{id}",
        "cri-o-systemd": "kubepods.slice/kubepods-besteffort.slice/"
                         "kubepods-besteffort-pod{slice_uid}.slice/crio-{id}.scope/container",
    }

    def __init__(self, sandbox, top, layout):
        self.logs = sandbox.path("/var/log")
        self.top = top
        self.layout = self.LAYOUTS[layout]
        for folder in "containers", "pods":
            shutil.rmtree(self.logs / folder, ignore_errors=True)
            (self.logs / folder).mkdir()

    def uid(self, name):
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{self.top}/{name.rpartition('/')[0]}"))

    def cgroup(self, name):
        uid = self.uid(name)
        return self.top / self.layout.format(uid=uid, slice_uid=uid.replace("-", "_"),
                                             id=container_id(name))

    def link(self, name):
        namespace, pod, container = name.split("/")
        link = self.logs / f"containers/{pod}_{namespace}_{container}-{container_id(name)}.log"
        link.symlink_to(f"/var/log/pods/{namespace}_{pod}_{self.uid(name)}/{container}/0.log")
        return self.cgroup(name)

    def three_containers(self):
        return {"first_work": self.link("shop/web-0/app"),
                "second_work": self.link("shop/web-0/side-car"),
                "outside_work": self.link("staging/web-0/app")}
