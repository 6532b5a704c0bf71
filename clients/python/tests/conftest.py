import os

import pytest
from harness import Project


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    if "STEPGATE_BIN" not in os.environ:
        pytest.exit("Name the binary in STEPGATE_BIN, or use ./run PATH_TO_STEPGATE.", 2)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    for name in ("STEPGATE_DB", "LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.delenv(name, raising=False)
    # The server refuses a config that others can write.
    umask = os.umask(0o077)
    project = Project(tmp_path)
    yield project
    for gate in project.gates:
        gate.close()
    os.umask(umask)
