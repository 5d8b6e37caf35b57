"""Both packages read files through one decoder and one escape, and each keeps what it needs of them."""

import pandas as pd
import pytest

import llmplan
import odgr
from odgr_llmplan.text import csv_text

LABELS = ["=1+1", "'=1+1", "''@a", "- first", "+x", "'quoted'", "plain"]


def test_formulas_come_back_as_they_were_written(tmp_path):
    texts = [*LABELS, " =padded", "\t=tab"]
    (path := tmp_path / "t.csv").write_text(
        csv_text(pd.DataFrame({"fen": "9/9/9/9", "move": "1,4", "trace": texts}))
    )
    assert [turn.trace.strip() for turn in llmplan.read_turns(path)] == [text.strip() for text in texts]
    path.write_text(csv_text(pd.DataFrame({"episode": range(len(LABELS)), "x": 0.5, "goal": LABELS})))
    assert [each.goal for each in odgr.read_traces(path)] == LABELS


def test_a_late_nul_is_damage_among_numbers(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,y\n" + "1,2\n" * 100 + "1\x002,3\n4,5\n")
    with pytest.raises(odgr.InputError, match="is not text"):
        odgr.read_traces(path)


def test_a_models_words_keep_their_odd_characters(tmp_path):
    trace = "a\x00b\ufeffc"
    (path := tmp_path / "t.csv").write_text(f'fen,move,trace\n9/9/9/9,"1,4",{trace}\n', encoding="utf-8-sig")
    assert llmplan.read_turns(path)[0].trace == trace
