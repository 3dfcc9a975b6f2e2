"""Serve an exported run over HTTP, without PyTorch.

    erc-graph export RUN --out exported
    pip install -r exported/requirements.txt fastapi uvicorn
    EXPORT=exported uvicorn app:app --app-dir examples/serving
    curl localhost:8000/labels --json '[{"speaker": "Ann", "text": "I got the job!"}]'

It has no authentication, and uvicorn listens on this machine alone unless told otherwise.
"""

import os
import sys
from typing import Annotated

from fastapi import Body, FastAPI
from pydantic import BaseModel, Field

sys.path.insert(0, os.environ["EXPORT"])
from labeller import Labeller

# Requests run side by side in FastAPI's threads, so each takes one.
labeller = Labeller(os.environ["EXPORT"], threads=1)
app = FastAPI(title="Emotions in conversation")


class Turn(BaseModel, extra="forbid"):
    speaker: Annotated[str, Field(max_length=200)] = ""
    text: Annotated[str, Field(max_length=10_000)]


@app.post("/labels")
def labels(dialogue: Annotated[list[Turn], Body(max_length=2_000)]) -> list[dict]:
    """A label and probabilities for each turn of one dialogue."""
    return labeller.predict([turn.model_dump() for turn in dialogue])
