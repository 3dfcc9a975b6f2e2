import pytest
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.config import combine, parse_assignments, resolve
from erc_graph.models import model_class


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learnig_rate": 0.1}, "did you mean 'learning_rate'"),
        ({"num_layers": 2}, "model_options"),
        ({"epochs": 0}, "epochs.*greater than 0, not 0"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"precision": "half"}, "'float32' or 'bf16'"),
        ({"modalities": "text,Audio"}, "modalities.*'Audio'.*write audio"),
        ({"window": (1, -1)}, "window"),
        ({"val_fraction": 0.6, "test_fraction": 0.4}, "nothing to train on"),
    ],
)
def test_bad_settings_are_named_in_one_line(settings, message):
    with pytest.raises(eg.InputError, match=message) as caught:
        eg.Config(**settings)
    assert "\n" not in str(caught.value)


def test_yaml_and_json_agree(tmp_path):
    (tmp_path / "a.yaml").write_text("learning_rate: 1e-3\ntopicdiff: {lr: 2e-5}\nwindow: [3, 0]")
    (tmp_path / "a.json").write_text(
        '\ufeff{\n\t"learning_rate": 0.001, "topicdiff": {"lr": 2e-5}, "window": [3, 0]}'
    )
    expected = eg.Config(learning_rate=0.001, topicdiff={"lr": 0.00002}, window=(3, 0))
    assert eg.Config.from_file(tmp_path / "a.yaml") == expected
    assert eg.Config.from_file(tmp_path / "a.json") == expected


@pytest.mark.parametrize(
    "text", ["- a", "a: [", "epochs: many", "a: !!python/object/apply:os.getcwd []"]
)
def test_bad_file_is_named(tmp_path, text):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(eg.InputError, match=r"bad\.yaml: [^\n]*$"):
        eg.Config.from_file(tmp_path / "bad.yaml")


def test_mappings_merge_and_the_topicdiff_flag_keeps_its_options():
    below = {"model_options": {"a": 1, "b": 2}, "topicdiff": {"num_topics": 5}}
    config = combine(below, *parse_assignments({"model_options.b": "3"}), {"topicdiff": True})
    assert config.model_options == {"a": 1, "b": 3}
    assert config.topicdiff == {"num_topics": 5}
    assert combine(below, {"topicdiff": False}).topicdiff is False


def test_precedence(tmp_path, monkeypatch):
    def from_layer(first, value):
        return dict.fromkeys(names[first:], value)

    names = ["focal_gamma", "weight_decay", "gradient_clip", "average_epochs"]
    monkeypatch.setattr(eg.MMGCN, "training_defaults", from_layer(0, 0.1))
    monkeypatch.setitem(eg.MMGCN.presets, "", from_layer(1, 0.2))
    (tmp_path / "c.yaml").write_text(str(from_layer(2, 0.3)))
    run = eg.train(toy_table(), config=tmp_path / "c.yaml", average_epochs=0, paper=True, **QUICK)
    assert [getattr(run.config, name) for name in names] == [0.1, 0.2, 0.3, 0]


def test_a_config_object_overrides_only_what_it_was_given():
    config = combine({"epochs": 7, "seed": 3}, eg.Config(seed=0))
    assert (config.epochs, config.seed) == (7, 0)


@pytest.mark.parametrize("model", eg.list_models())
def test_presets_build_their_models(model):
    for corpus, preset in model_class(model).presets.items():
        config = resolve(eg.Config(model=model, paper=True), ["text"], corpus, 100)
        assert preset.get("model_options", {}).items() <= config.model_options.items()
        assert eg.create_model(model, {"text": 8}, 2, **config.model_options).num_classes == 2
