"""The cluster that the tests share. It starts when it is first needed."""

import os
from collections.abc import Iterator

import control_plane
import name_server
import network
import pytest
from release import Kubernetes

NO_NETWORK = pytest.StashKey[str]()


def pytest_configure(config: pytest.Config) -> None:
    # Now, because only a process with one thread can enter a user namespace.
    try:
        network.isolate()
    except OSError as error:
        config.stash[NO_NETWORK] = f"this machine cannot make a private network: {error}"


@pytest.fixture(scope="session")
def kubernetes(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Kubernetes]:
    if reason := pytestconfig.stash.get(NO_NETWORK, ""):
        assert not os.environ.get("CI"), reason
        pytest.skip(reason)
    with (
        control_plane.start(tmp_path_factory.mktemp("control-plane")) as api,
        name_server.serving(api),
    ):
        yield Kubernetes(api, tmp_path_factory.mktemp("releases"))
