"""`kbenchd detect`: its input and options, and how well it scores."""

import json
import shlex
import subprocess
import sys
from random import Random

import pytest

from support import BINARY, SHARED, histories, json_lines, kbenchd

STEP = json.dumps({"name": 'µ "one"', "values": [100] * 6 + [None] + [104] * 4})


def detect(series):
    lines = "".join(json.dumps({"name": "s", "values": values}) + "\n" for values in series)
    return [row["changes"] for row in json_lines(kbenchd("detect", stdin=lines, status=0).stdout)]


def test_each_series_is_answered_in_order_however_short():
    assert detect([[], [1], [1, 1, 1, 2, 2, 2], [None], [1, 2]]) == [[], [], [3], [], []]


def test_details_give_the_levels_and_the_noise():
    (row,) = json_lines(kbenchd("detect", "--details", stdin=STEP, status=0).stdout)
    assert (row["name"], row["changes"], row["level"], row["noise"]) == ('µ "one"', [7], 104, 0)
    (change,) = row["details"]
    assert (change["kind"], change["before"], change["after"]) == ("step", 100, 104)


@pytest.mark.parametrize(
    ("option", "changes"),
    [("--min-change=3%", [7]), ("--min-change=5%", []), ("--tick=2", [7]), ("--tick=3", [])],
)
def test_options_take_effect(option, changes):
    assert json.loads(kbenchd("detect", option, stdin=STEP, status=0).stdout)["changes"] == changes


@pytest.mark.parametrize(
    "option", ["--min-change=0.05", "--min-change=-1%", "--min-change=nan%", "--tick=32ns"]
)
def test_a_bad_option_is_refused(option):
    assert option.split("=")[0] in kbenchd("detect", option, stdin=STEP, status=2).stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "not JSON"),
        ("[1, 2]", "expected"),
        ('{"name": "x", "values": [1, "2"]}', "values[1]"),
        ('{"name": "x", "values": [1e999]}', "values[0]"),
    ],
)
def test_a_bad_line_is_named_and_the_others_are_answered(line, cause):
    done = kbenchd("detect", stdin=f"{STEP}\n\n{line}\n{STEP}\n", status=2)
    assert f"stdin:3: {cause}" in done.stderr
    assert len(json_lines(done.stdout)) == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    path = tmp_path / "series.jsonl"
    path.write_bytes(f"{STEP}\r\n\r\n".encode(encoding))
    assert kbenchd("detect", path, status=0).stdout == kbenchd("detect", stdin=STEP).stdout


@pytest.mark.parametrize("kind", histories.KINDS)
def test_steps_are_found_in_every_kind_of_history(kind):
    rng = Random(11)
    made = [histories.KINDS[kind](rng) for _ in range(8 if kind == "long" else 60)]
    found = detect(values for values, _ in made)
    # A step of one or two sigmas often cannot be placed within two points by any method.
    least = 0.8 if "small" in kind else 0.9
    assert histories.f1(list(zip(found, (truth for _, truth in made), strict=True))) >= least


@pytest.mark.parametrize("noise", histories.NOISES)
def test_noise_alone_raises_under_one_alarm_in_1000_points(noise):
    rng = Random(12)
    series = [histories.history(rng, noise, [rng.randint(20, 200)])[0] for _ in range(150)]
    assert sum(map(len, detect(series))) < sum(map(len, series)) / 1000


def reference_score(tmp_path, *options):
    folder = SHARED / "detection"
    if not folder.is_dir():
        pytest.skip("the reference corpus is absent")
    corpus = tmp_path / "corpus.jsonl"
    corpus.write_bytes(
        subprocess.check_output([sys.executable, folder / "generate.py", "--seed=77"])
    )
    command = shlex.join([str(BINARY), "detect"])
    report = subprocess.check_output(
        [sys.executable, folder / "score.py", corpus, "--run", command, *options], text=True
    )
    words = report.splitlines()[-1].split()
    return dict(zip(words[::2], map(float, words[1::2]), strict=True))


def test_the_reference_corpus_meets_its_targets(tmp_path):
    score = reference_score(tmp_path)
    assert score["F1"] >= 0.97
    assert score["false_per_1000"] <= 0.2


def test_the_reference_corpus_meets_its_targets_night_by_night(tmp_path):
    score = reference_score(tmp_path, "--online", "--per-kind=2")
    assert score["median_delay"] <= 3
    assert score["false_per_1000"] <= 1.5
