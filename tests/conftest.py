"""Fixtures for every pytest test. The helpers behind them are in support/."""

import contextlib
import itertools

import pytest

from support import Service, sanitizer
from support.gated import HOST, scripted_project


def pytest_collection_finish():
    """By now xdist has started its workers, which do need this process's sanitizer."""
    sanitizer.spare_children()


@pytest.fixture
def serve(tmp_path):
    """serve(config=, suites=, args=, env=) starts a Service, which ends with the test."""
    numbers = itertools.count(1)
    with contextlib.ExitStack() as running:

        def start(**options):
            service = Service(tmp_path / f"service-{next(numbers)}", **options)
            running.callback(service.close)
            return service.start()

        yield start


@pytest.fixture
def repo(tmp_path):
    """The project `lib`, whose benchmarks are scripts."""
    return scripted_project(tmp_path / "lib")


@pytest.fixture
def service(serve, request):
    """A service with the shipped suites. In a test that uses `repo`, that is its project."""
    if "repo" not in request.fixturenames:
        return serve()
    return serve(config={"devices": HOST, "projects": [request.getfixturevalue("repo").project()]})
