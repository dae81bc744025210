"""Stands in for a container runtime, with an image that holds `baton` and its libraries.

As in a real container, the program is process 1 of the pod's user, on a read-only root with the
pod's volumes.
"""

import functools
import json
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from control_plane import Api, Json
from name_server import RESOLV_CONF
from network import pod_namespace
from processes import run

# Paths are relative to Bazel's runfiles.
PROGRAM = Path(os.environ.get("BATON_PROGRAM", "cli/baton")).resolve()
FIXTURES = Path(os.environ.get("BATON_FIXTURES", "tests/fixtures"))
# What Kubernetes injects for a Service named baton, unless the pod opts out.
SERVICE_LINKS = {"BATON_PORT": "tcp://10.96.0.2:8000", "BATON_SERVICE_HOST": "10.96.0.2"}


def command_of(api: Api, pod: Json) -> tuple[list[str], dict[str, str]]:
    """The arguments and the environment that a kubelet gives the pod's process."""
    (container,) = pod["spec"]["containers"]
    environment = dict(SERVICE_LINKS)

    def expand(text: str) -> str:
        return re.sub(
            r"\$\$|\$\(([^)]*)\)",
            lambda found: "$" if found[0] == "$$" else environment.get(found[1], found[0]),
            text,
        )

    for variable in container["env"]:
        match variable.get("valueFrom"):
            case {"fieldRef": {"fieldPath": "metadata.name"}}:
                value = pod["metadata"]["name"]
            case {"secretKeyRef": {"name": name, "key": key}}:
                value = api.secret(pod["metadata"]["namespace"], name)[key]
            case other:
                assert other is None, f"cannot fill {variable}"
                value = expand(variable.get("value", ""))
        environment[variable["name"]] = value
    return [expand(word) for word in container["args"]], environment


@functools.cache
def _image() -> list[str]:
    libraries = re.findall(r"(/\S+)/\S+ \(0x", run(["ldd", PROGRAM]))
    folders = sorted({os.path.normpath(folder) for folder in libraries})
    return [word for each in [*folders, str(PROGRAM)] for word in ("--ro-bind", each, each)]


class Container:
    """Starts at once. It ends with the thread that made it, if not before."""

    def __init__(self, api: Api, pod: Json, address: str, folder: Path, claims: Path) -> None:
        spec, self._namespace = pod["spec"], pod["metadata"]["namespace"]
        self._api, self._folder, self._claims = api, folder, claims
        arguments, environment = command_of(api, pod)
        (folder / "resolv.conf").write_text(RESOLV_CONF)
        user = spec["securityContext"]
        command = ["bwrap", "--die-with-parent", "--unshare-pid", "--as-pid-1", "--unshare-user"]
        command += ["--uid", str(user["runAsUser"]), "--gid", str(user["runAsGroup"])]
        command += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--clearenv"]
        command += ["--ro-bind", f"{folder}/resolv.conf", "/etc/resolv.conf"]
        for name, value in environment.items():
            command += ["--setenv", name, value]
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in spec["containers"][0]["volumeMounts"]:
            source = self._make(volumes[mount["name"]])
            command += ["--ro-bind" if mount.get("readOnly") else "--bind"]
            command += [str(source), mount["mountPath"]]
        command += [*_image(), "--remount-ro", "/"]
        reader, writer = os.pipe()
        command += ["--info-fd", str(writer), str(PROGRAM), *arguments]
        with (folder.parent / f"{folder.name}.log").open("wb") as log, pod_namespace(address):
            self.process = subprocess.Popen(command, stdout=log, stderr=log, pass_fds=[writer])
        os.close(writer)
        with open(reader) as info:
            self._pid: int = json.load(info)["child-pid"]

    def signal(self, number: int) -> None:
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)

    def _make(self, volume: Json) -> Path:
        if claim := volume.get("persistentVolumeClaim"):
            return self._claims / str(claim["claimName"])
        folder = self._folder / str(volume["name"])
        folder.mkdir()
        if secret := volume.get("secret"):
            data = self._api.secret(self._namespace, secret["secretName"])
            for item in secret["items"]:
                (folder / item["path"]).write_text(data[item["key"]])
        else:
            assert "emptyDir" in volume, f"cannot make {volume}"
        return folder
