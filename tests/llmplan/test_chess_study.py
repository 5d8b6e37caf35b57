"""The chess study's cache, and its checks against a plain walk through the trees."""

from dataclasses import replace

import pytest

from llmplan import InputError, SimulatedPlayer, Tree, Turn, make_game, simulate_turns
from llmplan.models.choices import prepare, usable
from llmplan.studies.chess.material import LOSS, MATE, node_table
from llmplan.studies.chess.study import chess_study
from llmplan.studies.chess.trees import read_trees


@pytest.fixture(scope="module")
def turns():
    return simulate_turns(
        SimulatedPlayer("p", breadth=3, replies=1, backup=1, temperature=0, distraction=1.5), 50, game="chess"
    )


def test_sound_lines_match_a_plain_walk(turns):
    def pawns(board):
        material, _, mate, *_ = board.rules.feature_table([board])[0]
        return material + MATE * mate

    kept, sound = usable(turns)[0], 0
    for turn in kept:
        good = {}
        for line, _, before, after in turn.tree.walk(turn.board):
            good[line] = len(line) == 1 or (good[line[:-1]] and pawns(before) + pawns(after) < LOSS)
        sound += sum(good.values())
    nodes = node_table(kept, prepare(kept, "full-tree", "settled"))
    assert nodes["sound_line"].sum() == sound < len(nodes)


def test_trees_are_made_again_for_another_text_and_for_a_torn_file(tmp_path):
    turn = Turn(make_game("chess").board(), "e2e4", trace="If I play e4, they reply e5.")
    read_trees([turn], tmp_path)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:20])
    for text, reply in ((turn.trace, "e7e5"), ("If I play e4, they reply c5.", "c7c5")):
        (again,) = read_trees([replace(turn, trace=text)], tmp_path)
        assert again.tree == Tree.from_lines([["e2e4", reply]])


def test_another_game_is_refused():
    with pytest.raises(InputError, match="takes turns of chess, not of four-in-a-row"):
        chess_study({"games": simulate_turns("deep", 2)})
