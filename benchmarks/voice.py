"""Score audio extractors on a table of labelled clips, with each speaker held out in turn.

    python benchmarks/voice.py EMODB/emodb.csv

The classifier is logistic regression, whose penalty is chosen among the other speakers.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneGroupOut
from sklearn.preprocessing import StandardScaler
from timing import write_csv

import erc_graph as eg
from erc_graph.features import extract_features

EXTRACTORS = {
    "whisper-base, own length, every layer (default)": {},
    "whisper-tiny, own length, every layer": {"model": "openai/whisper-tiny"},
    "whisper-tiny, padded, last layer": {"kind": "speech-encoder"},
}


def held_out_predictions(x: np.ndarray, y: np.ndarray, speaker: np.ndarray) -> np.ndarray:
    predicted = np.empty_like(y)
    for train, test in LeaveOneGroupOut().split(x, y, speaker):
        scaled = StandardScaler().fit(x[train]).transform(x)
        rotated = PCA().fit(scaled[train]).transform(scaled)  # the same fit, in fewer columns
        inner = list(GroupKFold(3).split(train, groups=speaker[train]))
        fit = GridSearchCV(
            LogisticRegression(max_iter=500),
            {"C": [0.01, 0.1, 1]},
            scoring="neg_log_loss",
            cv=inner,
        )
        predicted[test] = fit.fit(rotated[train], y[train]).predict(rotated[test])
    return predicted


def main() -> None:
    corpus, rows = eg.read_corpus(sys.argv[1]), []
    y, speaker = (corpus.turns[name].to_numpy(object) for name in ("label", "speaker"))
    for name, spec in EXTRACTORS.items():
        extractor = eg.features.registry.create_extractor("audio", spec)
        extractor.extract([eg.features.Clip(Path(corpus.turns["audio"].iat[0]))])  # loads the model
        with tempfile.TemporaryDirectory() as store:
            start = time.process_time()
            x = extract_features(corpus, {"audio": extractor}, store=store).vectors["audio"]
            seconds = time.process_time() - start
        f1 = 100 * f1_score(y, held_out_predictions(x, y, speaker), average="weighted")
        rows.append({"extractor": name, "width": x.shape[1], "weighted_f1": f1, "cpu_s": seconds})
        print(rows[-1], flush=True)
    write_csv("voice", rows)


if __name__ == "__main__":
    main()
