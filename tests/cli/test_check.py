"""`matchex check`"""

import gzip
import json

import pytest

from matchex_compile.cli.main import main
from tests.support import matchex


@pytest.mark.parametrize(
    ("name", "content", "options", "code", "words"),
    [
        ("v.json", '{"n": 1}', [], 0, "PASS v.json"),
        ("v.json", '\ufeff\r\n{\r\n"n": 1\r\n}\r\n', [], 0, "PASS v.json"),
        ("v.json", '{"n": 2}', [], 1, "FAIL v.json"),
        ("v.json", '{"n": 1, "m": 2}', ["--option", "strict=true"], 1, "FAIL"),
        ("v.jsonl", '{"n": 1}\n\n{"n": 2}\n', [], 1, "FAIL v.jsonl:3"),
        ("v.jsonl", '{"n"\n{"n": 1}\n', [], 2, "PASS v.jsonl:2"),
        ("v.json", '\n{\n"n" 1}', [], 2, "v.json:3:5"),
        ("v.json", "", [], 2, "it is empty"),
        ("v.txt", "hello", [], 2, "add --text"),
    ],
)
def test_values_in_files(tmp_path, monkeypatch, capsys, name, content, options, code, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rule.yaml").write_text("n: 1")
    (tmp_path / name).write_bytes(content.encode())
    assert main(["check", "rule.yaml", *options, name]) == code
    assert words in "".join(capsys.readouterr())


def test_text_from_standard_input_with_a_variable():
    done = matchex(
        "check", "-e", '. contains "{{name}}"', "--text", "--var", "name=Al", "--json", "-", stdin="Hi Al"
    )
    result = json.loads(done.stdout)
    assert (done.returncode, result["file"], result["score"]) == (0, "<stdin>", 1)


def test_a_wrong_rule_or_a_missing_file_is_bad_input(capsys):
    assert main(["check", "-e", "n = 1", "v.json"]) == 2
    assert "==" in capsys.readouterr().err
    assert main(["check", "-e", "n == 1", "absent.json"]) == 2
    assert "absent.json" in capsys.readouterr().err


def test_several_values_are_counted_and_any_variable_may_be_a_number(tmp_path, capsys):
    (tmp_path / "v.jsonl").write_text("5\n6\n")
    assert main(["check", "-e", '. == "{{category}}"', "--var", "category=5", str(tmp_path / "v.jsonl")]) == 1
    assert capsys.readouterr().out.endswith("1 of 2 values passed\n")


def test_values_may_be_gzipped(tmp_path):
    (tmp_path / "v.jsonl.gz").write_bytes(gzip.compress(b"1\n2\n"))
    assert main(["check", "-e", ". > 0", str(tmp_path / "v.jsonl.gz")]) == 0
