from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

import control_plane
import network
from control_plane import Api
from deployment import Deployment
from release import Release


@pytest.fixture(scope="session", autouse=True)
def bridge() -> None:
    network.create()


@pytest.fixture(scope="session")
def api(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Api]:
    with control_plane.start(tmp_path_factory.mktemp("kubernetes")) as api:
        yield api


@pytest.fixture
def release(api: Api) -> Release:
    return Release(api)


@pytest.fixture
def cleanup() -> Iterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def deployment(api: Api, tmp_path: Path, cleanup: ExitStack) -> Deployment:
    return Deployment(api, tmp_path, cleanup)
