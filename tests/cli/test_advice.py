import ast
import re
from functools import reduce
from pathlib import Path

import pytest
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.cli.commands import _COMMANDS
from erc_graph.cli.parser import build_parser


def named_in_messages(pattern):
    """What the pattern finds in any string of the source, but for other programs' commands."""
    return {
        found
        for path in Path(eg.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for found in re.findall(pattern, re.sub(r"(pip install|srun) .*", "", node.value))
    }


def test_every_flag_in_a_message_exists(capsys):
    for command in (*_COMMANDS, "--help"):
        with pytest.raises(SystemExit):
            build_parser().parse_args([command, "--help"])
    flag = r"(?<![\w-])--[a-z]+(?:-[a-z]+)*(?![\w-])"
    named = named_in_messages(flag)
    assert "--column" in named
    assert named <= set(re.findall(flag, capsys.readouterr().out))


def test_every_setting_and_function_in_a_message_exists():
    assert named_in_messages(r"--set (\w+)") <= eg.Config.model_fields.keys()
    for name in named_in_messages(r"\beg\.([\w.]*\w)"):
        assert reduce(getattr, name.split("."), eg)


def test_a_file_named_test_trains_as_its_refusal_advises(tmp_path):
    toy_table().assign(split="test").to_csv(table := tmp_path / "test.csv", index=False)
    with pytest.raises(eg.InputError, match="--column split=''"):
        eg.train(table, **QUICK)
    assert eg.train(table, columns={"split": ""}, **QUICK).metrics["test"]
