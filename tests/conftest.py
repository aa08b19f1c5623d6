import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def limit_openmp_threads():
    """torch's threads spin while parallel test processes occupy the cores."""
    with threadpool_limits(1, "openmp"):
        yield


@pytest.fixture(autouse=True)
def isolate_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AOEMF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("AOEMF_RESULTS", str(tmp_path / "committed"))
    monkeypatch.setenv("AOEMF_WORKERS", "1")
    for variable in ("AOEMF_SCHEDULER", "AOEMF_STALE", "AOEMF_USED"):
        monkeypatch.delenv(variable, raising=False)
