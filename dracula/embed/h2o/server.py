"""A private H2O server on loopback that cannot outlive the process that asked for it.

A keeper process starts the JVM and stops it when its standard input closes. That happens
however the parent ends, SIGKILL included.
"""

import importlib.util
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dracula.core.errors import InputError, RunError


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
