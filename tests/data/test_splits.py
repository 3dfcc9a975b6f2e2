import numpy as np
import pytest
from toy import toy_table

import erc_graph as eg


def split_names(table, **settings):
    record = eg.training.prepare(table, extractors={"text": "hashing"}, **settings).split_record
    return {split: set(members.values()) for split, members in record.items()}


def test_unsplit_data_is_divided_whatever_the_seed_and_row_order():
    table = toy_table(40)
    names = split_names(table)
    assert [len(names[split]) for split in ("train", "val", "test")] == [32, 4, 4]
    assert set().union(*names.values()) == set(table["dialogue"])
    assert split_names(table[::-1], seed=5) == names
    assert split_names(table, split_seed=1) != names


def test_given_splits_stand_and_validation_comes_out_of_train():
    table = toy_table(25, splits=True)
    given = {split: set(rows["dialogue"]) for split, rows in table.groupby("split")}
    assert split_names(table) == given
    names = split_names(table.replace({"split": {"val": "train"}}))
    assert names["test"] == given["test"]
    assert len(names["val"]) == 2
    assert names["train"] == (given["train"] | given["val"]) - names["val"]


def test_dialogues_without_labels_are_in_no_split():
    table = toy_table(20)
    table["label"] = np.where(table["dialogue"] < "d0-2", table["label"], "")
    labelled = set(table["dialogue"][table["label"] != ""])
    assert set().union(*split_names(table).values()) == labelled


@pytest.mark.parametrize(
    ("change", "message"),
    [({"label": ""}, "no turn has a label"), ({"split": "test"}, "nothing to train on")],
)
def test_nothing_to_learn_from(change, message):
    with pytest.raises(eg.InputError, match=message):
        split_names(toy_table().assign(**change))
