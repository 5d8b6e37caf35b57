"""Fuzz one parser with atheris. Any exception but the package's InputError is a fault, and is saved."""

import argparse
import contextlib
import io
import json
import logging
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["odgr", "llmplan"]):
    import llmplan
    import odgr
    from llmplan import Board, Tree, extract_tree, label_paragraphs, parse_reply, read_turns
    from llmplan.judge.forms import read_labels, read_tree
    from odgr import read_traces
    from odgr.benchmark.problem_file import read_problem

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "_runs" / "fuzz"
TREE = '[["1,3", ["1,2", ["m 2 2"]]], [[0, 4]], "row 1, col 5"]'
TRACE = "If I play (1,3), they block at row 1, column 2 or 5.\n\nPossible moves:\n- m 0 4\nSo [0, 4] is best."
WORDS = 'null true NaN -1 1e999 99999999999999999999 [] {} "" [[ ]] \\ud800 ² ٣ inf ; \t \r\n'


def text(data: bytes) -> str:
    return data.decode(errors="replace")


def saved(name: str, data: bytes) -> Path:
    (WORK / name).write_bytes(data)
    return WORK / name


def fixture(name: str) -> bytes:
    return next((ROOT / "tests").glob(f"*/fixtures/{name}")).read_bytes()


def fen(data: bytes) -> None:
    board = Board.from_fen(text(data))
    assert Board.from_fen(board.fen, board.to_move) == board


def tree(data: bytes) -> None:
    """The nested format, and a judge's answers."""
    with contextlib.suppress(llmplan.InputError):
        read_tree(text(data), Board(), (1, 3))
    with contextlib.suppress(llmplan.InputError):
        read_labels(text(data), [(0, 5)], Board())
    found = Tree.from_nested(text(data))
    assert Tree.from_nested(found.to_nested()) == found


def reply(data: bytes) -> None:
    """A choice of a completion, and the reasoning in it."""
    try:
        choice = json.loads(data)
    except (ValueError, RecursionError):
        choice = {"message": {"content": text(data)}}
    board, reasoning = Board.from_fen("9/4W4/4B4/9"), parse_reply(choice).reasoning
    assert "illegal" not in extract_tree(reasoning, board).marks(board)
    label_paragraphs(reasoning, board, (1, 3))


def turns(data: bytes) -> None:
    found = read_turns(saved("turns", data))
    llmplan.write_turns(found, WORK / "turns-again")
    assert read_turns(WORK / "turns-again") == found


def traces(data: bytes) -> None:
    assert all(len(each.trace) for each in read_traces(saved("traces", data)))


def problem(data: bytes) -> None:
    read_problem(saved("problem.toml", data))


def archive() -> bytes:
    np.savez(file := io.BytesIO(), states=np.eye(3), lengths=[1, 2], goals=[4, 5])
    return file.getvalue()


THOUGHT = {"content": "<next_move>m 1 3</next_move>", "reasoning_details": [{"type": "a", "text": TRACE}]}
LABEL = {"index": 0, "label": "BRANCH_START", "candidate": "1,3", "mentions": [{"move": "1,3", "depth": 1}]}
PARSERS: dict[Callable[[bytes], None], list[str | bytes]] = {
    fen: ["9/4W4/4B4/9", "W7B/3ww..../3BB4/B7W black"],
    tree: [TREE, f'```json\n{{"trees": {TREE}}}\n```', json.dumps({"paragraphs": [LABEL]})],
    reply: [json.dumps({"finish_reason": "stop", "message": THOUGHT}), f"<think>{TRACE}</think>m 1 3"],
    turns: [
        fixture("turns_v1.jsonl"),
        f'A title\nFEN;row;col;trace;outcome\n9/4W4/4B4/9;1;3;"{TRACE}";0,5\n',
    ],
    traces: [
        fixture("traces-v1.jsonl"),
        archive(),
        "Walks\nepisode;t;x (m);y;action;goal\n1;0;0,5;1;2;door\n1;1;1,5;2;;door\n",
        'trial,state,done\na,"[1, 2]",0\na,"[2, 3]",1\n',
        '{"episode": 1, "obs": {"observation": [0, 1], "desired_goal": [4, 4]}, "action": 1}\n',
        '[{"states": [[0, 1], [1, 1]], "actions": [1, 0], "goal": "a"}]',
    ],
    problem: [
        fixture("problem_v1.toml"),
        'domain = "grid"\n[domain_options]\nmap = ["####", "#S.#", "#G.#", "####"]\n[[goal_set]]\ngoals = [[2, 1]]\n',
    ],
}


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("parser", choices=[parse.__name__ for parse in PARSERS])
    arguments.add_argument("--seconds", type=int, default=600)
    args = arguments.parse_args()
    (parse,) = (each for each in PARSERS if each.__name__ == args.parser)
    (corpus := WORK / f"{args.parser}-corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(PARSERS[parse]):
        (corpus / f"seed{number}").write_bytes(seed.encode() if isinstance(seed, str) else seed)
    words = "".join(
        '"' + "".join(f"\\x{byte:02x}" for byte in word.encode()) + '"\n' for word in WORDS.split(" ")
    )
    logging.disable()
    met = set()

    def attempt(data: bytes) -> None:
        try:
            parse(data)
        except (odgr.InputError, llmplan.InputError):
            pass
        except Exception as error:  # go on, so that one run finds many kinds
            place = traceback.extract_tb(error.__traceback__)[-1]
            if (kind := f"{args.parser}-{type(error).__name__}-{place.name}-{place.lineno}") not in met:
                met.add(kind)
                print(f"FAULT {saved(kind, data)}\n{traceback.format_exc(-4)}", flush=True)

    flags = [f"-max_total_time={args.seconds}", "-timeout=20", "-max_len=2000", f"-artifact_prefix={WORK}/"]
    atheris.Setup([sys.argv[0], str(corpus), *flags, f"-dict={saved('words', words.encode())}"], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
