"""Training on H2O, on a private server on loopback that cannot outlive the process that started it.

A keeper process starts the JVM and stops it when its standard input closes. That happens however the parent ends,
SIGKILL included.
"""

import importlib.util
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from dracula.core.arrays import Array, chunks, take
from dracula.core.errors import InputError, RunError
from dracula.embed.base import Context, Reducer

Model = TypeVar("Model", bound=Reducer)
_CHECKED_ROWS = 20


def require_h2o(*, needs_java: bool) -> None:
    """Say what to install if H2O cannot run."""
    if importlib.util.find_spec("h2o") is None:
        raise InputError(
            "DeepLearning needs the h2o extra: run pip install h2o (or pip install '.[h2o]' in the checkout). "
            "The built-in Autoencoder needs neither it nor Java"
        )
    if needs_java and not (shutil.which("java") or os.environ.get("JAVA_HOME") or os.environ.get("H2O_JAVA_HOME")):
        raise InputError(
            "DeepLearning needs Java: run sudo apt install default-jre-headless (or conda install openjdk). "
            "The built-in Autoencoder needs none"
        )


@contextmanager
def private_server(nthreads: int) -> Iterator[str]:
    """Start a server, and give its URL."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(nthreads)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"DO_NOT_TRACK": "1"},
        start_new_session=True,
    ) as keeper:
        assert keeper.stdout is not None
        answer = keeper.stdout.readline().strip()
        if not answer.startswith("http"):
            raise RunError(f"H2O did not start: {answer or 'no reason given'}. Check that 'java -version' works")
        yield answer


def _keep(nthreads: int) -> None:
    import psutil
    from h2o.backend import H2OLocalServer

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    answers, sys.stdout = sys.stdout, sys.stderr
    with tempfile.TemporaryDirectory(prefix="dracula-h2o-") as folder:
        try:
            try:
                # A name and ports of its own keep it from joining another run's server.
                port, name = f"{20000 + 2 * secrets.randbelow(5000)}+", f"dracula_{secrets.token_hex(8)}"
                server = H2OLocalServer.start(
                    nthreads=nthreads,
                    ice_root=folder,
                    port=port,
                    name=name,
                    enable_assertions=False,
                    verbose=False,
                )
                answer = f"http://127.0.0.1:{server.port}"
            except Exception as error:
                answer = " ".join(str(error).split())
            with suppress(BrokenPipeError):
                os.write(answers.fileno(), f"{answer}\n".encode())
                sys.stdin.read()
        finally:
            jvms = psutil.Process().children(recursive=True)
            for jvm in jvms:
                with suppress(psutil.NoSuchProcess):
                    jvm.kill()
            psutil.wait_procs(jvms, timeout=10)


if __name__ == "__main__":
    _keep(int(sys.argv[1]))


@contextmanager
def _connected(url: str | None, nthreads: int) -> Iterator[Any]:
    require_h2o(needs_java=url is None)
    os.environ["DO_NOT_TRACK"] = "1"
    import h2o
    import requests
    from h2o.exceptions import H2OError

    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        address = url or stack.enter_context(private_server(nthreads if nthreads > 0 else -1))
        try:
            # H2O's own client retries a dead address for a long time.
            requests.get(f"{address.rstrip('/')}/3/Cloud", timeout=10).raise_for_status()
            with redirect_stdout(None):  # It advertises newer versions, however quiet it is told to be.
                connection = h2o.connect(url=address, verbose=False, telemetry=False)
        except (requests.RequestException, H2OError) as error:
            failure = InputError if url else RunError
            raise failure(f"no H2O server answers at {address} ({type(error).__name__}); check H2O_URL") from None
        stack.callback(connection.close)
        h2o.no_progress()
        try:
            yield h2o
        except H2OError as error:
            raise RunError(f"H2O failed: {' '.join(str(error).split())[:400]}") from None


def train_with_h2o(build: Callable[..., Model], matrix: Array, settings: Any, context: Context) -> Model:
    """Train the network, and check that the exported copy gives H2O's own features and reconstructions."""
    extremes = np.array([(rows.min(axis=0), rows.max(axis=0), rows.sum(axis=0)) for rows, _ in chunks(matrix)])
    span, mean = (
        extremes[:, 1].max(axis=0) - extremes[:, 0].min(axis=0),
        extremes[:, 2].sum(axis=0) / len(matrix),
    )
    if not span.any():
        raise InputError("every row is the same, so there is nothing to reduce")
    columns = np.flatnonzero((span > 0) | (not settings.ignore_const_cols))
    span = np.where(span > 0, span, 1)[columns]
    tag = f"dracula_{secrets.token_hex(8)}"

    with _connected(context.h2o_url, settings.nthreads) as h2o, ExitStack() as cleanup:
        from h2o.estimators import H2ODeepLearningEstimator

        made: list[str] = [tag, f"{tag}_rows", f"{tag}_check"]
        if context.h2o_url:
            cleanup.callback(_remove, h2o, made)
        # Scaled here as H2O would, so that flux of order 1e-16 does not look constant to it.
        scaled = ((rows - mean)[:, columns] / span for rows, _ in chunks(matrix))
        frame = _upload(h2o, scaled, f"{tag}_rows")
        network = H2ODeepLearningEstimator(
            model_id=tag,
            autoencoder=True,
            export_weights_and_biases=True,
            # Each of these two would end the training early.
            stopping_rounds=0,
            regression_stop=-1,
            ignore_const_cols=False,
            seed=context.seed if settings.seed is None else settings.seed,
            **settings.model_dump(include={"hidden", "activation", "epochs", "reproducible"}),
        )
        network.start(x=frame.names, training_frame=frame)
        _wait(h2o, network._job.job_key, context)
        network = h2o.get_model(tag)
        output = network._model_json["output"]
        made += [entry["name"] for entry in output["weights"] + output["biases"]]
        layers = [
            [_download(network.weights(index)).T, _download(network.biases(index)).ravel()]
            for index in range(len(settings.hidden) + 1)
        ]
        model = build(columns, mean, span, layers, settings.feature_layer, settings.activation)

        rows = take(matrix, slice(_CHECKED_ROWS))
        sample = _upload(h2o, iter([(rows - mean)[:, columns] / span]), f"{tag}_check")
        theirs = [network.deepfeatures(sample, settings.feature_layer - 1), network.predict(sample)]
        made += [result.frame_id for result in theirs]
        features = model.transform(rows)
        ours = [features, (model.inverse_transform(features) - mean)[:, columns] / span]
        if not all(np.allclose(_download(a), b, atol=1e-4) for a, b in zip(theirs, ours, strict=True)):
            raise RunError(f"the weights exported from H2O {h2o.__version__} do not reproduce its own output")
    return model


def _upload(h2o: Any, blocks: Iterator[Array], key: str) -> Any:
    with tempfile.TemporaryDirectory(prefix="dracula-h2o-") as folder:
        path = Path(folder) / f"{key}.csv"
        with path.open("w") as file:
            for block in blocks:
                np.savetxt(file, block, "%.9g", ",")
        return h2o.upload_file(str(path), key, header=-1, sep=",", col_types=["numeric"] * block.shape[1])


def _download(frame: Any) -> Array:
    return np.array(frame.as_data_frame(use_pandas=False, header=False), float)


def _wait(h2o: Any, job_key: str, context: Context) -> None:
    try:
        while (job := h2o.api(f"GET /3/Jobs/{job_key}")["jobs"][0])["status"] in {"CREATED", "RUNNING"}:
            context.progress(float(job["progress"]))
            time.sleep(0.3)
    except BaseException:
        if context.h2o_url:
            with suppress(Exception):
                h2o.api(f"POST /3/Jobs/{job_key}/cancel")
                time.sleep(1)  # The job holds its frames until it has stopped.
        raise
    if job["status"] != "DONE":
        reason = " ".join(str(job["exception"]).split())
        if "unstable" in reason:
            raise InputError("H2O's network became unstable; try another DeepLearning_seed, or fewer hidden layers")
        raise RunError(f"H2O's training ended as {job['status']}: {reason[:400]}")


def _remove(h2o: Any, keys: list[str]) -> None:
    """Take this run's frames and model off a cluster that others use."""
    for key in keys:
        with suppress(Exception):
            h2o.remove(key)
