import json
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import erc_graph as eg
from erc_graph.studies.catalog import search
from erc_graph.studies.catalog.topic_density import Groups


def study(name, data, out, **options):
    """Run a study, check that it left every format, and return its summary by variant."""
    summary = eg.run_study(name, data, out, **{"seeds": 1} | options)[name]
    assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert pd.read_csv(out / f"{name}.csv")["variant"].tolist() == summary["variant"].tolist()
    for variant in summary["variant"]:
        assert f"\n| {variant} | " in (out / f"{name}.md").read_text("utf-8")
        assert f"\n{variant} & " in (out / f"{name}.tex").read_text("utf-8")
    return summary.set_index("variant")


def test_speaker_reports_what_train_and_scipy_give(data, tmp_path):
    row = study("speaker", data, tmp_path, seeds=3, seed=7).loc["no-speaker"]
    full, without = (
        [
            eg.train(data, seed=seed, model_options=options).metrics["test"]["weighted_f1"]
            for seed in (7, 8, 9)
        ]
        for options in ({}, {"speaker_channels": 0})
    )
    low, high = stats.ttest_1samp(without, 0).confidence_interval(0.95)
    assert row["test_weighted_f1"] == pytest.approx(np.mean(without))
    assert row["test_weighted_f1_ci"] == pytest.approx((high - low) / 2)
    assert row["test_weighted_f1_diff"] == pytest.approx(np.mean(without) - np.mean(full))
    assert row["test_weighted_f1_p"] == pytest.approx(stats.ttest_rel(without, full).pvalue)
    assert "published_on_other_features" not in row


def test_depth_shows_a_plain_gcn_smoothing_and_memory_growing(data, tmp_path):
    summary = study("depth", data, tmp_path, variants="mmgcn-0,*-32")
    assert summary.index.tolist() == ["mmgcn-0", "mmgcn-32", "plain-32"]
    assert summary.at["plain-32", "reference"] == "mmgcn-32"
    assert summary.at["mmgcn-32", "step_mb"] > summary.at["mmgcn-0", "step_mb"] > 0
    assert (summary["step_ms"] > 0).all()
    distance = pd.read_csv(tmp_path / "depth-smoothing.csv").set_index(["variant", "layer"])
    distance = distance["distance"]
    assert distance["plain-32", 32] < 1e-3 < distance["mmgcn-32", 32]
    assert "Partial" not in (tmp_path / "depth.md").read_text("utf-8")


def test_modalities_trains_each_subset(data, tmp_path, trained):
    summary = study("modalities", data, tmp_path)
    assert ["+".join(run.in_channels) for run in trained] == summary.index.tolist()
    assert len(set(summary.index)) == 7


def test_topicdiff_keeps_the_users_options(data, tmp_path):
    study("topicdiff", data, tmp_path, topicdiff={"num_topics": 3})
    found = {}
    for run in pd.read_csv(tmp_path / "topicdiff-runs.csv", dtype=str).itertuples():
        record = json.loads((tmp_path / f"runs/{run.key}.json").read_text())
        topics = record["settings"]["model_options"]["topicdiff"]
        logged = sorted(name[3:] for name in record["last_epoch"] if name.startswith("kl_"))
        found[run.variant] = topics and (topics["num_topics"], topics["diffusion"], logged)
    everything = ["audio", "text", "visual"]
    assert found == {
        "none": False,
        "topicdiff": (3, True, everything),
        "no-diffusion": (3, False, everything),
        "pooled": (3, True, everything),
    } | {f"{name}-topics": (3, True, [name]) for name in everything}


def test_models_covers_fusion(data, tmp_path, trained):
    settings = {"model_options": {"hidden_channels": 16}, "paper": True}
    summary = study("models", data, tmp_path, **settings)
    assert summary.index.tolist() == [*eg.list_models(), "logistic-regression"]
    assert summary["test_weighted_f1"].notna().all()
    assert len(study("fusion", data, tmp_path, model_options=settings["model_options"])) == 6
    assert [run.config.model for run in trained] == eg.list_models()


def test_logistic_regression_runs_once_and_is_chosen_without_test(data, tmp_path):
    chosen = []
    for name, test in {"a": data.splits["test"], "b": data.splits["train"]}.items():
        changed = replace(data, splits=data.splits | {"test": test})
        summary = study("models", changed, tmp_path / name, seeds=3, variants="logistic*")
        assert summary["runs"].tolist() == [1]
        (record,) = (tmp_path / name).glob("runs/*.json")
        chosen.append(json.loads(record.read_text())["C"])
    assert chosen[0] == chosen[1]


def test_topic_density_trains_on_its_draws(data, tmp_path, trained):
    groups = Groups(data, "speaker")
    few = groups.counts[0]
    wanted = f"none-*,topicdiff-{few}"
    summary = study("topic-density", data, tmp_path, group="Speaker", variants=wanted)
    assert summary.at[f"topicdiff-{few}", "reference"] == f"none-{few}"
    assert trained[0].splits["train"].tolist() == groups.draw(few, 0)
    assert trained[1].splits["train"].tolist() == groups.draw(few, 0)


def test_search_never_sees_test_and_resumes(data, tmp_path, trained, monkeypatch):
    monkeypatch.setattr(search, "ROUND", 2)
    study("search", data, tmp_path, trials=3)
    summary = study("search", data, tmp_path, trials=5)
    assert len(trained) == len(summary) == 6
    assert not any(len(run.splits["test"]) for run in trained)
    assert {run.config.learning_rate for run in trained} == {data.config.learning_rate}
    assert len({run.config.weight_decay for run in trained}) > 3
    best = eg.train(data, config=tmp_path / "search-best.yaml")
    assert best.metrics["val"]["weighted_f1"] == pytest.approx(summary["val_weighted_f1"].max())


def test_search_names_what_to_install(data, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, search.__name__)
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(eg.InputError, match="pip install optuna"):
        eg.run_study("search", data, tmp_path)


def test_diverged_runs_are_recorded_and_the_rest_go_on(data, tmp_path, trained):
    options = {"learning_rate": 1e6, "epochs": 3, "variants": "mmgcn,logistic*", "seeds": 2}
    for _ in range(2):
        summary = study("models", data, tmp_path, **options)
    assert summary["diverged"].tolist() == [2, 0]
    assert summary["test_weighted_f1"].isna().tolist() == [True, False]
    assert "2 (2 diverged)" in (tmp_path / "models.md").read_text("utf-8")
    assert len(trained) == 2
    everything = eg.run_study("speaker", data, tmp_path, **options | {"variants": "speaker"})
    assert everything["speaker"]["diverged"].tolist() == [2]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("deep", {}, "unknown study 'deep'; choose from depth"),
        ("speaker", {"seeds": 0}, "seeds must be"),
        ("speaker", {"variants": "x*"}, "there are speaker, no-speaker"),
        ("fusion", {"model_options": {"layers": 1}}, "no model .* option 'layers'"),
        ("depth", {"model": "gcnet"}, "gcnet has no option num_layers"),
        ("topic-density", {}, "with --group"),
        ("topic-density", {"group": "split"}, "one value"),
    ],
)
def test_bad_requests_fail_before_training(data, tmp_path, trained, name, options, message):
    with pytest.raises(eg.InputError, match=message):
        eg.run_study(name, data, tmp_path, **options)
    assert not trained
