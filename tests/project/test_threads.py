"""Threads and forks: a library is never first used on two threads at once, and no copy is made beside a thread."""

import subprocess
import sys

from support import QUICK_AUTOENCODER, Project

from dracula.project.tools.demo import write_simulated

WATCHED = """
import sys, threading
def watch(event, arguments):
    if event in {"import", "ctypes.dlopen"} and threading.current_thread() is not threading.main_thread():
        print("ON A THREAD:", event, arguments[0])
sys.addaudithook(watch)
from dracula.cli import main
sys.exit(main("DRAC_" + sys.argv[1], sys.argv[2:]))
"""


def test_no_command_loads_a_library_on_a_thread(tmp_path):
    write_simulated(tmp_path, stars=False, count=30)
    project = Project(tmp_path, CATALOG="catalog.csv", CLASSIFY_steps=10, CLASSIFY_target="phase", **QUICK_AUTOENCODER)
    inputs = ["--catalog", "catalog.csv"]
    for words in (
        *([command] for command in ("PREPROCESS", "REDUCTION", "CLUSTERING", "QUALITY", "TABLES", "TRAIN")),
        ["APPLY", *inputs, "--plots", "0"],
        ["CLASSIFY", *inputs],
    ):
        printed = subprocess.check_output([sys.executable, "-c", WATCHED, *words], cwd=project.folder, text=True)
        assert "ON A THREAD" not in printed and "Wrote" in printed, words


def test_workers_are_not_copies_of_a_process_that_has_threads():
    code = """
import os, sys, threading
from dracula.core.workers import Workers
os.mark = 1
def are_copies():
    return all(Workers(2).map(eval, ["hasattr(__import__('os'), 'mark')"] * 2, 2))
alone = are_copies(), are_copies()
threading.Thread(target=threading.Event().wait, daemon=True).start()
print(alone == (sys.platform == "linux",) * 2, are_copies())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "False"]
