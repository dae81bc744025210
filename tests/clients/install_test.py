"""An installation and an unpacked archive serve in a root that holds little else."""

import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from cluster import FIXTURES, MODEL, PROGRAM, serve
from host import lacks

GLIBC = re.compile(r"(/\S+/(?:ld-linux-x86-64|lib(?:c|dl|m|pthread|resolv|rt))\.so\.\d+) ")
UNSHARE = ["unshare", "--map-root-user", "--mount"]
ENTER = """
PATH=$PATH:/usr/sbin:/sbin
for kernel in dev proc sys; do mount --rbind /$kernel "$0/$kernel" || exit; done
exec chroot "$0" "$@"
"""


def package(mode: str, folder: Path) -> subprocess.CompletedProcess[str]:
    # The quickest compression: the size is checked when a real archive is made.
    return subprocess.run(
        ["tools/package.sh", mode, PROGRAM, folder],
        env=os.environ | {"XZ_OPT": "-0"},
        capture_output=True,
        text=True,
        umask=0o077,
    )


@pytest.fixture(scope="module")
def root(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The host's glibc and a model: no checkout, no environment, not even /etc."""
    root = tmp_path_factory.mktemp("root")
    for folder in ("dev", "proc", "sys", "tmp", "lib64"):
        (root / folder).mkdir()
    for library in GLIBC.findall(subprocess.check_output(["ldd", PROGRAM], text=True)):
        copy = root / library.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)
    shutil.copytree(FIXTURES / "llama", root / "model")
    return root


@pytest.fixture(scope="module")
def inside(root: Path) -> list[str]:
    """The start of a command line that runs the rest in that root."""
    if subprocess.run([*UNSHARE, "true"]).returncode != 0:
        lacks("user namespaces")
    return [*UNSHARE, "sh", "-c", ENTER, str(root)]


@pytest.fixture(scope="module")
def prefix(root: Path) -> Path:
    """An installation over an older one, moved after it was made."""
    first = root / "first"
    (first / "lib/baton/bin").mkdir(parents=True)
    (first / "lib/baton/bin/baton").touch()
    (first / "lib/baton/stale").touch()
    result = package("install", first)
    assert result.returncode == 0, result.stderr
    return first.rename(root / "my prefix")


def assert_serves(program: list[str]) -> None:
    with serve("/model", program=program) as cluster:
        reply = cluster.client.completions.create(
            model=MODEL,
            prompt=list(range(10, 110)),
            max_tokens=8,
            extra_body={"ignore_eos": True, "return_metrics": True},
        )
    assert reply.usage.completion_tokens == 8
    assert reply.metrics["transfer"]["bytes"]


def test_the_root_hides_the_build_environment(root: Path, inside: list[str]) -> None:
    shutil.copy(PROGRAM, root / "unbundled")
    result = subprocess.run([*inside, "/unbundled", "--version"], capture_output=True, text=True)
    assert "error while loading shared libraries" in result.stderr


def test_an_installation_serves(prefix: Path, inside: list[str]) -> None:
    assert_serves([*inside, f"/{prefix.name}/bin/baton"])


def test_an_archive_serves(root: Path, inside: list[str], tmp_path: Path) -> None:
    result = package("archive", tmp_path)
    assert result.returncode == 0, result.stderr
    (archive,) = tmp_path.iterdir()
    with tarfile.open(archive) as files:
        files.extractall(root / "any/where", filter="data")
    (home,) = (root / "any/where").iterdir()
    assert list(home.glob("licenses/libgrpc-*/LICENSE"))
    assert_serves([*inside, f"/any/where/{home.name}/bin/baton"])


def test_an_installation_keeps_to_its_folder_and_is_for_all_users(prefix: Path) -> None:
    made = sorted(str(path.relative_to(prefix)) for path in prefix.glob("*/*"))
    assert made == ["bin/baton", "lib/baton"]
    assert not (prefix / "lib/baton/stale").exists()
    assert [path for path in prefix.glob("lib/baton/**/*") if not path.stat().st_mode & 0o4] == []


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("libabseil", "Apache License"),
        ("libcurl", "Daniel Stenberg"),
        ("krb5", "Massachusetts Institute of Technology"),
        ("libstdcxx", "GNU GENERAL PUBLIC LICENSE"),
        ("libstdcxx", "GCC RUNTIME LIBRARY EXCEPTION"),
        ("libboost-headers", "Boost Software License"),
    ],
)
def test_licences_come_along(prefix: Path, name: str, words: str) -> None:
    paths = prefix.glob(f"lib/baton/licenses/{name}-*/**/*")
    assert any(words in path.read_text() for path in paths if path.is_file())


def test_the_link_works_from_a_bin_that_is_itself_a_link(tmp_path: Path) -> None:
    (tmp_path / "dotfiles/bin").mkdir(parents=True)
    (tmp_path / "bin").symlink_to("dotfiles/bin")
    assert package("install", tmp_path).returncode == 0
    assert subprocess.check_output([tmp_path / "bin/baton", "--version"]).startswith(b"baton ")


def test_a_folder_that_is_not_an_installation_is_left_alone(tmp_path: Path) -> None:
    (tmp_path / "lib/baton/mine").mkdir(parents=True)
    result = package("install", tmp_path)
    assert result.returncode != 0
    assert "is not an installation of Baton" in result.stderr
    assert (tmp_path / "lib/baton/mine").exists()
