import json

import pytest
from corpus_files import dailydialog_archive, serving, write, write_meld

from erc_graph.errors import InputError
from erc_graph.files import cache_dir
from erc_graph.io import read_corpus


def publish(name, folder):
    if name == "meld":
        write_meld(folder)
    elif name == "dailydialog":
        write(folder / "I17-1099.Datasets.zip", dailydialog_archive())
    else:
        turn = {"utterance_id": "u1", "speakers": ["A"], "transcript": "Hi", "emotion": "Mad"}
        episodes = [{"scenes": [{"scene_id": "c1", "utterances": [turn]}]}]
        for split in ("trn", "dev", "tst"):
            text = json.dumps({"season_id": split, "episodes": episodes})
            write(folder / f"emotion-detection-{split}.json", text)
    return folder


@pytest.mark.parametrize("name", ["meld", "emorynlp", "dailydialog"])
def test_a_corpus_is_fetched_once(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    site = publish(name, tmp_path / "site")
    with serving(name, site, monkeypatch) as requests:
        corpus = read_corpus(name)
        assert read_corpus(name.upper()).turns.equals(corpus.turns)
    assert (corpus.name, set(corpus.turns["split"])) == (name, {"train", "val", "test"})
    assert sorted(requests) == sorted(f"/{file.name}" for file in site.iterdir())


@pytest.mark.parametrize("fault", ["checksum", "404"])
def test_a_failed_download_leaves_nothing_and_can_be_resumed(tmp_path, monkeypatch, fault):
    monkeypatch.chdir(tmp_path)
    site = write_meld(tmp_path / "site")
    dev = site / "dev_sent_emo.csv"
    with serving("meld", site, monkeypatch) as requests:
        if fault == "404":
            dev.unlink()
        else:
            dev.write_bytes(dev.read_bytes()[:-9])
        with pytest.raises(InputError, match=rf"dev_sent_emo\.csv: .*{fault}"):
            read_corpus("meld")
        kept = (cache_dir() / "corpora" / "meld").iterdir()
        assert [file.name for file in kept] == ["train_sent_emo.csv"]
        write_meld(site)
        assert len(read_corpus("meld")) == 9
    assert requests.count("/train_sent_emo.csv") == 1


def test_a_cache_that_cannot_be_written_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ERC_GRAPH_CACHE", str(write(tmp_path / "a file", "")))
    with serving("meld", publish("meld", tmp_path / "site"), monkeypatch):
        assert len(read_corpus("meld")) == 9
