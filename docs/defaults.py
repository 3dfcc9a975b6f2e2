"""The manual's tables of defaults. `cog -r -P -I docs docs/*.md` writes them from the code."""

import json

import erc_graph as eg
from erc_graph.models.options import FROM_DATA


def settings():
    fields = eg.Config.model_fields.items()
    rows = [
        (f"`{k}`", f"`{_value(f.default)}`", " ".join(f.description.split())) for k, f in fields
    ]
    _table(["Setting", "Default", "Meaning"], rows)


def model_options():
    def options(cls):
        shared = ("topicdiff", *FROM_DATA)
        return {name: value for name, value in cls.default_options().items() if name not in shared}

    _by_model("Options and defaults", options)


def training_defaults():
    _by_model("Settings", lambda cls: cls.training_defaults)


def presets(corpus):
    _by_model("Settings and options", lambda cls: _flat(cls.presets.get(corpus, {})))


def recipe(values):
    print(_pairs(values) + ".")


def recipes():
    _by_model("Settings and options", lambda cls: _flat(vars(cls).get("recipe", {})))


def _flat(settings):
    rest = {name: value for name, value in settings.items() if name != "model_options"}
    return rest | settings.get("model_options", {})


def _by_model(heading, values_of):
    models = {}
    for name in eg.list_models():
        if text := _pairs(values_of(eg.models.model_class(name))):
            models.setdefault(text, []).append(f"`{name}`")
    _table(["Model", heading], [(", ".join(names), text) for text, names in models.items()])


def _pairs(values):
    return ", ".join(f"`{name}={_value(value)}`" for name, value in values.items())


def _value(value):
    return f"{value:g}" if isinstance(value, float) else json.dumps(value).strip('"')


def _table(header, rows):
    print()
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")
    print()
