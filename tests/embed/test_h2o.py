"""Real H2O, on small networks. Each fit also checks its exported weights against H2O's own output."""

import importlib.util
import os
import shutil
import signal
import socket

import numpy as np
import psutil
import pytest
from support import Project, wait_until

from dracula.embed.h2o.training import private_server

SMALL = {"REDUCTION_METHOD": "DeepLearning", "DeepLearning_hidden": "c(8,3,8)", "DeepLearning_epochs": "30"}
FEATURES = "red_data/reduced_data_DeepLearning.dat"
needs_java = pytest.mark.skipif(not shutil.which("java") and not os.environ.get("CI"), reason="H2O needs Java")


def jvm_of(pid):
    return next((child for child in psutil.Process(pid).children(recursive=True) if is_server(child)), None)


def is_server(process):
    try:
        return "-jar" in process.cmdline()
    except psutil.Error:
        return False


@needs_java
def test_two_runs_at_once_agree_leave_no_jvm_and_need_none_later(planted, tmp_path, monkeypatch):
    planted.configure(**SMALL, DeepLearning_reproducible="T")
    twin = Project(shutil.copytree(planted.folder, tmp_path / "twin"), **planted.keys)
    runs = [project.start("REDUCTION") for project in (planted, twin)]
    jvms = [wait_until(lambda run=run: jvm_of(run.pid)) for run in runs]
    assert all("-Dsys.ai.h2o.telemetry.disabled=true" in jvm.cmdline() for jvm in jvms)
    listening = wait_until(lambda: [c.laddr.ip for c in jvms[0].net_connections() if c.status == "LISTEN"])
    assert all(address.endswith("127.0.0.1") for address in listening)
    for run in runs:
        output = run.communicate()[0]
        assert run.returncode == 0 and "Traceback" not in output, output
    assert not any(map(is_server, jvms))
    np.testing.assert_allclose(planted.matrix(FEATURES), twin.matrix(FEATURES))

    monkeypatch.setenv("PATH", "")
    planted.run("CLUSTERING QUALITY")
    planted.run("APPLY", "matrix.dat", "--plots", 1)
    assert planted.json("info/quality.json")["known_labels"]["ari"] == 1
    np.testing.assert_allclose(
        np.float64(planted.column("applied/applied.csv", "feature_3")), planted.matrix(FEATURES)[:, 2]
    )


@needs_java
@pytest.mark.parametrize(
    ("ending", "once_connected"), [(signal.SIGINT, True), (signal.SIGTERM, False), (signal.SIGKILL, True)]
)
def test_no_jvm_outlives_an_interrupted_run(planted, ending, once_connected):
    run = planted.configure(**SMALL | {"DeepLearning_epochs": 1e7}).start("REDUCTION")
    jvm = wait_until(lambda: jvm_of(run.pid))
    if once_connected:
        wait_until(lambda: any(c.status == "ESTABLISHED" for c in psutil.Process(run.pid).net_connections()))
    run.send_signal(ending)
    assert "Traceback" not in run.communicate(timeout=60)[0]
    wait_until(lambda: not is_server(jvm), 20)
    assert not (planted / FEATURES).exists()


@needs_java
def test_a_users_cluster_is_left_running_and_clean_and_nothing_stops_early(planted, monkeypatch):
    import h2o
    import requests

    trained, get_model = [], h2o.get_model
    monkeypatch.setattr(h2o, "get_model", lambda tag: trained.append(get_model(tag)) or trained[-1])
    matrix = planted.matrix("matrix.dat")
    np.savetxt(planted / "matrix.dat", np.column_stack((1e-16 * matrix, np.ones(len(matrix)))))
    planted.configure(**SMALL | {"DeepLearning_epochs": 1}, DeepLearning_reproducible=True)
    with private_server(-1) as url:
        for activation, drop in (("Tanh", True), ("TanhWithDropout", False)):
            printed = planted.run(
                "REDUCTION",
                H2O_URL=url,
                DeepLearning_n_layers=1,
                DeepLearning_activation=activation,
                DeepLearning_ignore_const_cols=drop,
            )
            assert planted.matrix(FEATURES).shape == (125, 8)
            assert "rebuilds its rows worse than PCA" in printed
        assert (trained[-1].actual_params["regression_stop"], trained[-1].actual_params["stopping_rounds"]) == (-1, 0)
        assert requests.get(f"{url}/3/Frames", timeout=10).json()["frames"] == []
        assert requests.get(f"{url}/3/Models", timeout=10).json()["models"] == []


def test_what_is_missing_is_named(planted, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "no H2O server answers" in planted.refuse(
            "REDUCTION", **SMALL, H2O_URL=f"http://127.0.0.1:{unused.getsockname()[1]}"
        )
    for name in ("PATH", "JAVA_HOME", "H2O_JAVA_HOME"):
        monkeypatch.setenv(name, "")
    assert "apt install default-jre-headless" in planted.refuse("REDUCTION", **SMALL)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "pip install h2o" in planted.refuse("REDUCTION", **SMALL)


@pytest.mark.parametrize("activation", ["Rectifier", "RectifierWithDropout"])
def test_rectifiers_are_refused(planted, activation):
    assert "Use 'Tanh'" in planted.refuse("REDUCTION", **SMALL, DeepLearning_activation=activation)
