"""What people would use in our place: distilroberta-base on single turns, in int8 on ONNX Runtime.

    python benchmarks/peer_classifier.py DATA [--seeds 1] [--rates 5e-5,2e-5]

Fine-tunes it, and writes its scores to `results/peer.csv`. Seed 0 tries each rate, and the others
take the best. The rate and the epoch are chosen on validation, where its decisions are also tuned
as ours are.
"""

import argparse
import copy
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers as hf
from timing import write_csv

import erc_graph as eg
from erc_graph.devices import has_bf16
from erc_graph.targets import Classification

NAME = "distilbert/distilroberta-base"
EPOCHS, BATCH = 3, 32
_INPUTS = ["input_ids", "attention_mask"]


def new_model(num_classes: int) -> torch.nn.Module:
    return hf.AutoModelForSequenceClassification.from_pretrained(NAME, num_labels=num_classes)


def in_batches(tokenizer, texts: list[str], logits: Callable) -> np.ndarray:
    """Each text's logits, from batches of like length."""
    ids = tokenizer(texts, truncation=True)["input_ids"]
    order, found = np.argsort([*map(len, ids)], kind="stable"), []
    for rows in np.split(order, range(BATCH, len(order), BATCH)):
        batch = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="np")
        found.append(logits(dict(batch)))
    return np.concatenate(found)[order.argsort()]


def in_int8(model: torch.nn.Module, tokenizer) -> Callable[[list[str]], np.ndarray]:
    """The model as it is usually deployed, on as many threads as PyTorch has."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from onnxruntime.quantization import QuantType, quantize_dynamic

    model.eval().set_attn_implementation("eager")
    example = tokenizer(["Hello there.", "Hi"], padding=True, return_tensors="pt")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        exact, small = Path(folder, "float32.onnx"), Path(folder, "int8.onnx")
        axes = {name: {0: "turns", 1: "tokens"} for name in _INPUTS}
        inputs = {name: example[name] for name in _INPUTS}
        torch.onnx.export(
            model, (), exact, kwargs=inputs, input_names=_INPUTS, dynamic_axes=axes, dynamo=False
        )
        quantize_dynamic(exact, small, ["MatMul"], per_channel=True, weight_type=QuantType.QInt8)
        session = onnxruntime.InferenceSession(small, options)
    return lambda texts: in_batches(tokenizer, texts, lambda batch: session.run(None, batch)[0])


def fine_tune(splits: dict, num_classes: int, rate: float, seed: int) -> dict:
    torch.manual_seed(seed)
    random, tokenizer = np.random.default_rng(seed), hf.AutoTokenizer.from_pretrained(NAME)
    model, (texts, y) = new_model(num_classes), splits["train"]
    ids = tokenizer(texts, truncation=True)["input_ids"]
    steps = EPOCHS * -(-len(ids) // BATCH)
    optimizer = torch.optim.AdamW(model.parameters(), rate, weight_decay=0.01, fused=True)
    schedule = hf.get_linear_schedule_with_warmup(optimizer, steps // 10, steps)

    @torch.no_grad()
    def logits(batch: dict) -> np.ndarray:
        return model(**{name: torch.from_numpy(x) for name, x in batch.items()}).logits.numpy()

    def score(target: Classification, split: str, found: np.ndarray) -> float:
        return target.headlines(splits[split][1], target.probabilities(found))["weighted_f1"]

    plain = Classification([*map(str, range(num_classes))])
    best = {"val_weighted_f1": -1.0}
    for epoch in range(1, EPOCHS + 1):
        model.train()
        order = np.argsort([*map(len, ids)] * random.lognormal(0, 0.25, len(ids)))  # little padding
        batches = np.split(order, range(BATCH, len(order), BATCH))
        for rows in (batches[index] for index in random.permutation(len(batches))):
            batch = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="pt")
            with torch.autocast("cpu", enabled=has_bf16(model.device)):
                loss = model(**batch, labels=torch.from_numpy(y[rows])).loss
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
        model.eval()
        found = in_batches(tokenizer, splits["val"][0], logits)
        tuned = plain.calibrated(splits["val"][1], found, eg.Config())
        print(f"epoch {epoch}: {(f1 := score(tuned, 'val', found)):.2f}", flush=True)
        if f1 > best["val_weighted_f1"]:
            best = {"epoch": epoch, "val_weighted_f1": f1}
            chosen, weights = tuned, copy.deepcopy(model.state_dict())
    model.load_state_dict(weights)
    found = in_batches(tokenizer, splits["test"][0], logits)
    tests = {
        "test_weighted_f1": score(chosen, "test", found),
        "test_untuned": score(plain, "test", found),
        "test_int8": score(chosen, "test", in_int8(model, tokenizer)(splits["test"][0])),
    }
    print(row := {"seed": seed, "rate": rate} | best | tests, flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--rates", default="5e-5,2e-5")
    args = parser.parse_args()
    corpus = eg.read_corpus(args.data, modalities=["text"])
    splits = {
        name: (turns["text"].tolist(), np.array([*map(corpus.label_names.index, turns["label"])]))
        for name, turns in corpus.turns[corpus.turns["label"] != ""].groupby("split")
    }
    given = splits, len(corpus.label_names)
    rows = [fine_tune(*given, float(rate), 0) for rate in args.rates.split(",")]
    rate = max(rows, key=lambda row: row["val_weighted_f1"])["rate"]
    rows += [fine_tune(*given, rate, seed) for seed in range(1, args.seeds)]
    write_csv(
        "peer", [{"corpus": Path(args.data).stem, "chosen": r["rate"] == rate} | r for r in rows]
    )


if __name__ == "__main__":
    main()
