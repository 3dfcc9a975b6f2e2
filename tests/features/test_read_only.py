"""Caches that cannot be written, as in a container's image or on a shared disk."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from corpus_files import write_meld

import erc_graph as eg
from erc_graph.files import cache_dir

STORED = Path(__file__).parents[1] / "stored"
TURNS = [{"speaker": "Ann", "text": "Words that no store has seen"}]
PREDICT = f"""
import json, erc_graph as eg, erc_graph.features.cached
erc_graph.features.cached.MAX_BYTES_IN_MEMORY = 0
predictor = eg.load({str(STORED / "run-1")!r}, device="cpu")
predictor.predict({TURNS})
print(json.dumps(predictor.predict({TURNS})[0]["probabilities"]))
"""

pytestmark = pytest.mark.skipif(
    os.name != "posix" or (os.geteuid() == 0 and not shutil.which("setpriv")),
    reason="needs permission bits that bind",
)


def run_with_read_only(folder, script, **variables):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder, *folder.rglob("*")]
    as_anyone = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    try:
        for path in paths:
            path.chmod(0o555)
        command = [*as_anyone, sys.executable, "-c", script]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    finally:
        for path in paths:
            path.chmod(0o755)
    assert done.returncode == 0, done.stderr
    assert {folder, *folder.rglob("*")} == set(paths)
    return done


@pytest.mark.parametrize("store", ["absent", "filled", "damaged"])
def test_a_prediction_goes_on_without_storing(tmp_path, store):
    if store != "absent":
        (file,) = shutil.copytree(STORED / "store-1", cache_dir() / "features").iterdir()
    if store == "damaged":
        file.write_bytes(b"junk" * 100)
    done = run_with_read_only(cache_dir(), PREDICT, NUMBA_DISABLE_JIT="1")
    (expected,) = eg.load(STORED / "run-1", device="cpu", store=tmp_path / "own").predict(TURNS)
    assert json.loads(done.stdout) == pytest.approx(expected["probabilities"], abs=1e-5)
    assert done.stderr.count("cannot keep new features") == 1


def test_what_the_cache_holds_is_still_read():
    write_meld(cache_dir() / "corpora" / "meld")
    eg.features.extract_features(eg.read_corpus("meld"), {"text": "hashing"})
    script = """
import erc_graph as eg
eg.features.HashingEncoder.extract = None
features = eg.features.extract_features(eg.read_corpus("meld"), {"text": "hashing"})
print(features.vectors["text"].shape)
"""
    assert run_with_read_only(cache_dir(), script).stdout == "(9, 256)\n"


def test_kernels_compile_and_are_not_kept_beside_their_source(tmp_path):
    (tmp_path / "twice.py").write_text("def twice(x):\n    return 2 * x\n")
    script = f"""
import sys; sys.path.append({str(tmp_path)!r})
import twice, erc_graph.ops as ops
launch = __import__("runpy").run_path(ops.__path__[0] + "/numba/launch.py")
print(len(launch["device_function"]("int64(int64)")(twice.twice).signatures))
"""
    done = run_with_read_only(cache_dir(), script, NUMBA_CACHE_DIR=str(cache_dir()))
    assert done.stdout == "1\n"
    assert not list(tmp_path.rglob("*.nbi"))
