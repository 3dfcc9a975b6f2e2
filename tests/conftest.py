import os
import re
from pathlib import Path

import numpy as np
import pytest
import torch

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Triton reads this once, when a kernel is defined.
if not torch.cuda.is_available():
    os.environ.setdefault("TRITON_INTERPRET", "1")

# Test workers that each spin up every core would slow each other tenfold.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    from erc_graph.models import registry

    monkeypatch.setenv("ERC_GRAPH_CACHE", str(tmp_path / "cache"))
    # cuDNN's recurrences would otherwise round to TF32.
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(registry, "_MODELS", dict(registry._MODELS))
    torch.manual_seed(0)


@pytest.fixture(params=[1, 2])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def hub():
    from erc_graph.errors import InputError
    from erc_graph.features.pretrained import Pretrained

    try:
        Pretrained("openai/whisper-base", None, "cpu").revision  # noqa: B018
    except InputError:
        pytest.skip("needs pretrained models from the Hugging Face hub")


@pytest.fixture
def keyword_teacher(monkeypatch):
    """In place of any teacher, one that knows a few words, and lists the texts that it has read."""
    from erc_graph.labelling.teacher import Teacher

    read, signs = (
        [],
        {
            "angry": "furious|dare|enough|hate|ruined",
            "happy": "wonderful|best|love|happy",
            "sad": "cry|awful|sad",
            "afraid": "scared|terrified",
        },
    )

    def extract(self, texts):
        read.extend(texts)
        words = [
            signs.get(s.split()[-1].strip("."), s.split()[-1].strip(".")) for s in self.statements
        ]
        return np.array([[5.0 if re.search(w, text) else -5.0 for w in words] for text in texts])

    monkeypatch.setattr(Teacher, "extract", extract)
    monkeypatch.setattr(Teacher, "revision", "0")
    return read


@pytest.fixture(scope="session")
def real_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs MELD and EmoryNLP in ../shared/data")
    return SHARED_DATA
