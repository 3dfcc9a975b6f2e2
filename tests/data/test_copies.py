import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toy import QUICK, WORDS, toy_table

import erc_graph as eg
from erc_graph.data.contents import Contents
from erc_graph.data.copies import find_groups, first_turns
from erc_graph.training import cross_validation
from erc_graph.training.linear import with_folds

SETTINGS = QUICK | {"epochs": 1, "progress": False}


def chats(count=30, seed=0, turns=6):
    """Dialogues with ids from 0, the same labels for any seed, and words of their own."""
    random, labels = np.random.default_rng(seed), list(WORDS)
    rows = [
        (number, "AB"[turn % 2], f"Order {random.integers(1e12)} is {WORDS[label]}", label)
        for number in range(count)
        for turn in range(turns)
        for label in [labels[(number + turn) % 3]]
    ]
    return pd.DataFrame(rows, columns=["dialogue", "speaker", "text", "label"])


def as_vectors(table):
    seeds = table["text"].str.extract(r"(\d+)")[0].astype(int)
    vectors = [np.random.default_rng(seed).normal(size=8) for seed in seeds]
    return table.drop(columns="text").assign(audio=vectors)


def exported_again(table):
    again = table.assign(dialogue=1000 - table["dialogue"], speaker="Mx " + table["speaker"])
    if "text" in table:
        again["text"] = table["text"].str.upper().str.replace(" ", "  ")
    return again.assign(label=np.roll(table["label"], 1))


def one_liners(texts, first=100):
    ids = range(first, first + len(texts))
    return pd.DataFrame({"dialogue": ids, "speaker": "A", "text": texts, "label": "joy"})


def groups_of(*tables):
    corpus = eg.read_corpus(pd.concat(tables))
    return find_groups(corpus, Contents.of(corpus)).tolist()


@pytest.fixture(params=[lambda table: table, as_vectors], ids=["text", "vectors"])
def form(request):
    return request.param


def train(table, out=None, **settings):
    unread = {} if "text" in table else {"extractors": {}}
    return eg.train(table, out, **SETTINGS | unread | settings)


def test_copies_stay_together_in_splits_and_folds(form):
    table = form(chats())
    hashing = {"text": "hashing"} if "text" in table else {}
    data = eg.training.prepare(pd.concat([table, exported_again(table)]), extractors=hashing)
    assert [len(chosen) for chosen in data.splits.values()] == [48, 6, 6]
    folds = []
    cross_validation.rehearse(cross_validation.pooled(data), lambda f: folds.append(f) or [])
    assert len(folds) == 5
    for part in [data, *folds]:
        for chosen in part.splits.values():
            assert set(chosen[chosen < 30] + 30) == set(chosen[chosen >= 30])
        originals, copies = np.split(with_folds(part).dialogues.fold, 2)
        assert originals.tolist() == copies.tolist()


def test_copies_of_too_few_dialogues_share_their_turns_folds():
    table = chats(3)
    data = eg.training.prepare(pd.concat([table, exported_again(table)]), SETTINGS)
    assert len(data.splits["train"]) == 6
    assert with_folds(data).dialogues.fold.tolist() == 2 * (np.arange(18) * 5 // 18).tolist()


def test_data_without_copies_keeps_its_held_out_dialogues():
    record = eg.training.prepare(chats(), SETTINGS).split_record
    held = {split: sorted(record[split].values()) for split in ("val", "test")}
    assert held == {"val": ["10", "17", "25"], "test": ["14", "4", "6"]}


def test_evaluation_knows_content_and_not_ids(form, tmp_path):
    train(table := form(chats()), tmp_path / "run")
    run = eg.load(tmp_path / "run")
    renumbered = table.assign(dialogue=29 - table["dialogue"])
    scores = run.evaluate(renumbered)
    assert scores == {"split": "test"} | run.metrics["test"]
    assert run.evaluate(exported_again(table))["utterances"] == scores["utterances"] == 18
    new = run.evaluate(form(chats(seed=1)))
    assert (new["split"], new["utterances"]) == ("unseen", 180)
    assert run.evaluate(renumbered, split="all")["overlap"]["dialogues"] == 27
    assert run.evaluate(renumbered.assign(split="test"))["utterances"] == 18
    stored = b"".join(file.read_bytes() for file in (tmp_path / "run").iterdir())
    assert b"order" not in stored.lower()


@pytest.mark.parametrize(("trained", "scored"), [(4, 9), (9, 4)])
def test_a_dialogue_is_known_before_and_after_it_grew(form, trained, scored):
    table = form(chats(turns=9))
    run = train(table.groupby("dialogue").head(trained))
    scores = run.evaluate(exported_again(table).groupby("dialogue").head(scored))
    assert (scores["split"], scores["utterances"]) == ("test", 3 * scored)


def test_a_copy_may_list_its_turns_in_another_order():
    assert groups_of(chats(2), exported_again(chats(2))[::-1]) == [0, 1, 1, 0]


def test_a_copy_may_break_its_turns_elsewhere():
    table = chats(2)
    merged = table.groupby(table.index // 2).agg(dict.fromkeys(table, "first") | {"text": " ".join})
    assert groups_of(table, exported_again(merged)) == [0, 1, 0, 1]


def test_a_stock_opening_makes_no_copies():
    table, opening = chats(4), chats(1, seed=1)["text"]
    table["text"] = np.where(table.index % 6 < 5, np.tile(opening, 4), table["text"])
    abandoned = table[:4].assign(dialogue=9)
    assert groups_of(table, abandoned) == [0, 1, 2, 3, 4]


def test_short_dialogues_are_copies_only_in_a_second_export():
    table = pd.concat([chats(), one_liners(["ok", "Thanks", "ok", "thanks"])])
    assert groups_of(table) == list(range(34))
    assert groups_of(table, exported_again(table))[-4:] == [30, 31, 30, 31]
    run = train(table)
    assert run.evaluate(table) == {"split": "test"} | run.metrics["test"]
    new = pd.concat([chats(5, seed=1), one_liners(["ok", "thanks"], 700)])
    assert run.evaluate(new)["utterances"] == 32
    assert run.evaluate(exported_again(table))["split"] == "test"


def test_a_much_repeated_dialogue_does_not_swamp_the_test_split():
    table = pd.concat([chats(9), one_liners(["Thank you for calling, and have a lovely day"] * 40)])
    for seed in range(20):
        splits = eg.training.prepare(table, SETTINGS, split_seed=seed).splits
        assert len(splits["val"]) == len(splits["test"]) == 1


def test_media_is_known_by_its_content_and_its_times(tmp_path):
    for name, content in {"a": b"one", "renamed": b"one", "b": b"two"}.items():
        (tmp_path / f"{name}.wav").write_bytes(content)
    files = [str(tmp_path / f"{name}.wav") for name in ("a", "renamed", "b", "a", "lost", "gone")]
    clips = one_liners(["The same sentence, which every actor reads"] * 6)
    clips = clips.assign(audio=files, start=[0, 0, 0, 1, 0, 0], end=2)
    assert groups_of(clips.drop(columns="text")) == [0, 0, 2, 3, 4, 5]
    assert groups_of(clips[:4]) == [0, 0, 2, 3]


def test_given_splits_stand_and_their_overlap_is_scored_apart(caplog):
    table = chats()
    table["split"] = np.array(["train", "train", "train", "val", "test"])[table["dialogue"] % 5]
    copied = exported_again(table[table["dialogue"].isin([0, 1, 3])]).assign(split="test")
    run = train(both := pd.concat([table, copied]))
    test, overlap = run.metrics["test"], run.metrics["test"]["overlap"]
    assert test["utterances"] == 54 and "overlap" not in run.metrics["val"]
    assert [overlap[key] for key in ("dialogues", "in_train", "utterances")] == [3, 2, 18]
    assert {"split": "test"} | overlap["scores_without"] == run.evaluate(table)
    assert run.evaluate(both) == {"split": "test"} | test
    assert run.evaluate(both.drop(columns="split"))["utterances"] == 36
    (note,) = run.metrics["notes"]
    assert note.startswith("In test, 3 dialogues") and note in caplog.text


@pytest.mark.parametrize("turn_ids", [False, True])
@pytest.mark.parametrize("sort", [False, True])
def test_a_conversation_cut_by_row_is_an_overlap(turn_ids, sort):
    table = chats().assign(turn=np.arange(180) % 6)
    table["split"] = np.where((table["turn"] == 2) & (table["dialogue"] < 20), "test", "train")
    table = table.sort_values("split", kind="stable") if sort else table
    run = train(table := table if turn_ids else table.drop(columns="turn"))
    overlap = run.metrics["test"]["overlap"]
    assert (overlap["dialogues"], overlap["scores_without"]) == (20, None)
    assert run.evaluate(table[table["split"] == "test"])["overlap"] == overlap


@pytest.mark.parametrize("turn_ids", [None, "restart", "run on"])
def test_ids_that_restart_in_each_split_cut_nothing(turn_ids):
    table = pd.concat([chats(12).assign(split="train"), chats(4, seed=1).assign(split="test")])
    if turn_ids:
        table["turn"] = np.arange(96) % (6 if turn_ids == "restart" else 96)
    assert groups_of(table) == list(range(16))


def test_a_study_reports_the_score_without_the_overlap(tmp_path):
    table = chats(10).assign(split=np.repeat(["train"] * 6 + ["val", "test"] * 2, 6))
    both = pd.concat([table, exported_again(table[:6]).assign(split="test")])
    options = {"seeds": 1, "variants": "mmgcn,logistic-regression"}
    found, clean = (
        eg.run_study("models", data, tmp_path / name, SETTINGS, **options)["models"]
        for name, data in [("both", both), ("clean", table)]
    )
    assert found["test_weighted_f1_without_overlap"].tolist() == clean["test_weighted_f1"].tolist()
    assert "1 val or test dialogues are also" in (tmp_path / "both/models.md").read_text()


def test_a_run_from_before_contents_knows_its_table_and_says_what_it_cannot(tmp_path, caplog):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored/run-1", tmp_path / "run")
    run, table = eg.load(folder), toy_table(audio=True)
    tested = table["dialogue"].isin(
        json.loads((folder / "splits.json").read_text())["test"].values()
    )
    scores = run.evaluate(table)
    assert (scores["split"], scores["utterances"]) == ("test", tested.sum())
    assert "only under their old ids" not in caplog.text
    assert run.evaluate(toy_table(seed=1, audio=True))["split"] == "unseen"
    assert "only under their old ids" in caplog.text


def test_a_class_that_training_lacks_is_named(caplog):
    table = chats(10).assign(split=np.repeat(["train"] * 8 + ["val", "test"], 6))
    table.loc[[50, 59], "label"] = "awe", "grief"
    notes = train(table).metrics["notes"]
    assert notes == [
        "In val but never in training, so not learnt: 'awe'.",
        "In test but never in training, so not learnt: 'grief'.",
    ]
    assert notes[1] in caplog.text


@pytest.mark.parametrize(("name", "expected"), [("dailydialog/dailydialog.csv", 142), ("meld", 0)])
def test_real_test_dialogues_that_are_also_in_train(real_data, name, expected):
    if not (real_data / name).exists():
        pytest.skip(f"needs {name}")
    corpus = eg.read_corpus(real_data / name)
    groups, split = find_groups(corpus, Contents.of(corpus)), first_turns(corpus, "split")
    assert np.isin(groups[split == "test"], groups[split == "train"]).sum() == expected
