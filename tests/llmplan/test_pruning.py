"""`llmplan prune`: the edits, the ways to continue, and what the simulated readers show."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import llmplan
from llmplan.cli.app import main
from llmplan.extraction.paragraphs import LABELS, Mention, Paragraph
from llmplan.extraction.prose import split_paragraphs
from llmplan.games.cells import as_cell
from llmplan.llm.continuation import Continuation
from llmplan.llm.prompts import move_tag
from llmplan.llm.standin import StandIn, completion
from llmplan.llm.templates import ChatTemplate
from llmplan.players.simulated import simulate_turns
from llmplan.readers.replies import Reply
from llmplan.studies.pruning.edits import CONDITIONS, FINAL, NO_VERDICT, RANDOM, SPARED, Editor, removals
from llmplan.studies.pruning.run import prune_turn, trial_table
from llmplan.studies.pruning.simulated_readers import READERS, prune_simulated, simulated_boards

BOARD = llmplan.Board.from_fen("9/4W4/4B4/9")
CELLS = st.sampled_from([(1, 3), (0, 4), (2, 2)])
MENTIONS = st.lists(st.builds(Mention, CELLS, st.integers(1, 3)), max_size=3).map(tuple)


def prune(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["prune", *map(str, arguments)])
    return stop.value.code


def labelled(items):
    text = "\n\n".join(words for words, *_ in items)
    return text, [
        Paragraph(*span, *rest) for span, (_, *rest) in zip(split_paragraphs(text), items, strict=True)
    ]


@given(st.lists(st.tuples(st.text("ab", min_size=1), st.sampled_from(LABELS), CELLS, MENTIONS), min_size=1))
def test_edits_nest_and_cut_whole_paragraphs(items):
    text, paragraphs = labelled(items)
    cuts = removals(paragraphs, (1, 3), np.random.default_rng(0))
    assert tuple(cuts) == CONDITIONS
    assert not (cuts["branch", "control"] or set()) & (cuts["branch", "chosen"] or set()) - cuts[FINAL]
    edits = Editor(llmplan.Turn(BOARD, (1, 3), trace=text), paragraphs).edits(np.random.default_rng(0))
    assert edits["unedited", "none"].text == text and edits["empty", "none"].text == ""
    for target in ("chosen", "control"):
        whole, shallow, both, no_verdict = (cuts[edit, target] for edit in SPARED)
        assert whole is None or cuts[FINAL] <= both <= shallow <= no_verdict <= whole
    if cuts[RANDOM]:
        assert cuts[RANDOM] & cuts["branch", "chosen"] == cuts[FINAL]
        drawn, branch = (
            sum(len(items[i][0]) for i in cuts[c] - cuts[FINAL]) for c in (RANDOM, ("branch", "chosen"))
        )
        assert abs(drawn - branch) <= 0.2 * branch
    for condition, cut in cuts.items():
        kept = [words for i, (words, *_) in enumerate(items) if i not in (cut or ())]
        assert cut is None or edits[condition].text == "\n\n".join(kept)


def test_the_authors_labelled_trace(data):
    record = json.loads(data("fiar/labelled_trace.json").read_text())
    paragraphs = [
        Paragraph(
            span["start"],
            span["end"],
            label["type"],
            label["branch_root"] and as_cell(label["branch_root"]),
        )
        for span, label in zip(record["paragraphs"], record["labels"], strict=True)
    ]
    cuts = removals(paragraphs, (3, 4), np.random.default_rng(0))
    assert cuts[FINAL] == {8, 10, 11, 12}
    assert cuts["branch", "chosen"] - cuts[FINAL] == {2, 5, 7} and cuts["branch", "control"] - cuts[
        FINAL
    ] == {3, 4}
    editor = Editor(llmplan.Turn(llmplan.Board(), (3, 4), trace=record["original_reasoning"]), paragraphs)
    assert "<next_move> m 3 4" not in editor.edits(np.random.default_rng(0))[FINAL].text


def test_special_cases_are_reported_apart():
    text, paragraphs = labelled(
        [
            ("Hm.", "PREAMBLE"),
            ("x" * 200, "BRANCH_START", (1, 3), (Mention((1, 3), 1),)),
            ("Go.", "FINAL_DECISION"),
        ]
    )
    turn = llmplan.Turn(BOARD, (1, 3), trace=text)
    rows = prune_turn(
        turn, paragraphs, lambda _, t: Reply("", "", (1, 3) if "Go" in t else None, True, False), 0
    )
    rates = llmplan.change_rates(trial_table([turn], [rows])).set_index(["edit", "target"])
    assert rates.loc[("branch", "chosen"), ["n", "too_much", "rate_as_paper"]].tolist() == [0, 1, 0]
    assert rates.loc[FINAL, ["n", "unreadable", "rate_as_paper"]].tolist() == [0, 1, 1]
    assert rates.loc[("branch", "control"), "no_target"] == 1


def test_only_the_added_edit_exposes_a_deep_reader_of_verdicts():
    rates = llmplan.change_rates(prune_simulated(simulated_boards(60)))
    chosen = rates[rates["target"] == "chosen"].pivot(index="edit", columns="model", values="rate")
    myopic, deep, verdict = (chosen[f"simulated-{name}"] for name in READERS)
    keep, no_verdict = "branch_keep_depth_1", "branch_keep_depth_1_no_verdict"
    assert myopic[keep] == myopic[no_verdict] == 0 and verdict[keep] < 0.05
    assert deep[keep] > 0.1 and verdict[no_verdict] > 0.1


def probed(answer):
    return lambda request: " stone" if request["prompt"].endswith("river") else answer(request)


def reader(request):
    """The deep simulated reader, behind any of the four ways to continue."""
    last = request.get("messages", [{}])[-1]
    text = request.get("prompt") or "".join(message["content"] for message in request["messages"])
    if text.endswith("maple river"):
        said = " stone cloud."
    else:
        thought = (
            last["reasoning_content"]
            if last.get("prefix")
            else re.search(r"<think>\n(.*)\n</think>\n\n\Z", text, re.S)[1]
        )
        board = llmplan.Board.from_fen(re.findall(r"FEN: (\S+/\S+)", text)[-1])
        said = move_tag(READERS["deep"](llmplan.Turn(board, None), thought).move, board)
    return (200, {"response": said, "done": True, "done_reason": "stop"}) if request.get("raw") else said


@pytest.fixture(scope="module")
def turns():
    return [replace(turn, model_id="m") for turn in simulate_turns(READERS["deep"].player, 7)[4:]]


@pytest.mark.parametrize(
    ("way", "path"),
    [
        ("raw", "/v1/completions"),
        ("ollama", "/api/generate"),
        *((w, "/v1/chat/completions") for w in ("prefill", "prefix")),
    ],
)
def test_each_way_to_continue(way, path, turns, tmp_path):
    with StandIn(reader) as server, llmplan.Client(tmp_path / "r") as client:
        service = llmplan.Service(base_url=server.url, model="m", continuation=way, chat_template="chatml")
        trials = llmplan.prune_turns([*turns, replace(turns[0], summary=True)], client, service)
    outcomes = trials.groupby(["edit", "target"])["outcome"].agg(list)
    assert outcomes["unedited", "none"] == ["same"] * 3 and outcomes["branch", "chosen"] == ["changed"] * 3
    assert {seen for seen, _ in server.seen} == {path}
    sampled = [request for request in server.answered if "logprobs" not in request]
    assert len(sampled) == len(server.answered) - 1  # the probe found that it has none
    assert all(request.get("options", request)["temperature"] == 0 for request in sampled)
    assert len({json.dumps(request) for request in server.answered}) == len(server.answered)


@pytest.mark.parametrize(
    ("settings", "answer", "cause"),
    [
        ({}, "", "cannot be pruned"),
        ({"continuation": "raw"}, "", "needs the model's chat_template"),
        ({"chat_template": "chatml"}, (404, {}), "cannot continue reasoning by 'raw'"),
        ({"continuation": "prefill"}, (400, {"error": "No prefill"}), "No prefill"),
        ({"continuation": "prefill"}, "The code words are maple river stone cloud.", "does not go on"),
        ({"chat_template": "chatml"}, "Sure! Here are four.", "takes a raw prompt"),
        ({"continuation": "prefill"}, " apple house.", "does not go on"),  # the reasoning was stripped
    ],
)
def test_refusals_come_before_the_study(settings, answer, cause, turns, tmp_path):
    with StandIn(lambda _: answer) as server, llmplan.Client(tmp_path / "r") as client:
        service = llmplan.Service(base_url=server.url, model="m", **settings)
        with pytest.raises(llmplan.LlmplanError, match=cause):
            llmplan.prune_turns(turns, client, service)
    assert len(server.seen) <= 1


def test_a_move_is_read_though_the_model_runs_on(tmp_path):
    answer = 200, completion(move_tag((1, 3), BOARD) + " because" * 20, "length", raw=True)
    with StandIn(probed(lambda _: answer)) as server, llmplan.Client(tmp_path / "r") as client:
        service = llmplan.Service(base_url=server.url, model="m", chat_template="chatml", max_tokens=40)
        assert Continuation(client, service)(llmplan.Turn(BOARD, None), "Hm.").move == (1, 3)


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("A:", "A:<think>\nHm.\n</think>\n\n"),
        ("A:<think>\n{{ '' }}", "A:<think>\nHm.\n</think>\n\n"),
        ("A:<think></think>", "A:<think>\nHm.\n</think>\n\n"),
        (
            "{# <|channel|> #}",
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>",
        ),
    ],
)
def test_templates_open_the_reasoning_once(ending, expected, tmp_path):
    source = "{{ bos_token }}{% for m in messages %}{{ m['content'] + eos_token }}{% endfor %}" + ending
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": source, "eos_token": "$"}))
    assert ChatTemplate(str(tmp_path)).render([{"role": "user", "content": "Go"}], "Hm.") == f"Go${expected}"


@pytest.mark.parametrize(
    "source", ["{% for", "Hello", "{{ messages.pop() }}", "{{ raise_exception('No system') }}"]
)
def test_bad_templates(source, tmp_path):
    (tmp_path / "t.jinja").write_text(source)
    with pytest.raises(llmplan.InputError, match="not a usable chat template"):
        ChatTemplate(str(tmp_path / "t.jinja"))


def test_the_command_with_a_judge_estimates_stops_and_resumes(turns, tmp_path, capsys):
    def answer(request):
        if "prompt" in request:
            return reader(request)
        count = len(re.findall(r"^\[\d+\] ", request["messages"][1]["content"], re.M))
        labels = ["META"] * (count - 1) + ["FINAL_DECISION"]
        return json.dumps({"paragraphs": [{"index": i, "label": label} for i, label in enumerate(labels)]})

    llmplan.write_turns(turns, tmp_path / "turns.jsonl")
    with StandIn(answer) as server:
        flags = f"--base-url {server.url} --model m --judge j --chat-template chatml --limit 2 --json --screen 0 --no-logprobs"
        flags = [tmp_path, *flags.split(), "--out", tmp_path / "p"]
        assert prune(*flags, "--dry-run") == 0 and not server.seen
        assert 7 <= json.loads(capsys.readouterr().out)["estimate"]["requests"] <= 1 + 2 * 13
        assert prune(*flags, "--max-requests", 4) == 2
        assert prune(*flags) == 0
    assert len(server.seen) == 1 + 2 * 4  # the probe; and each turn's labels, rerun, one edit and empty trace
    assert pd.read_csv(tmp_path / "p/rates.csv")["n"].tolist() == [2, 2] + [0] * 9 + [2]


def edits_of(trace):
    turn = llmplan.Turn(BOARD, (1, 3), trace=trace)
    return Editor(turn, llmplan.label_paragraphs(trace, BOARD, (1, 3))).edits(np.random.default_rng(0))


@pytest.mark.parametrize(
    "decision",
    [
        "So I should block at (1,3).",
        "The best move is row 1, column 3.",
        "In the required form that would be: m 1 3",
        "**My move:**\n(1, 3)",
        "After weighing everything, I'll play (1,3).",
        "White must take (1,3) now.",
        "Therefore, placing at (1,3).",
    ],
)
def test_a_decision_goes_wherever_it_stands(decision):
    edits = edits_of(
        f"What if I play (1,3)? It makes a pair. {decision}\nThe edge is far.\n\nWhat if I play (0,4)?"
    )
    assert not any(
        decision.split("\n")[-1] in e.text for (edit, _), e in edits.items() if e and edit != "unedited"
    )


def test_the_verdict_goes_and_the_candidate_stays():
    edits = edits_of(
        "What if I play (1,3)? It makes a pair. That is strong.\n\nWhat if I play (0,4)? It is weak."
    )
    assert (
        edits[NO_VERDICT, "chosen"].text
        == "What if I play (1,3)? It makes a pair.\n\nWhat if I play (0,4)? It is weak."
    )
    assert edits[NO_VERDICT, "control"].text.endswith("That is strong.\n\nWhat if I play (0,4)?")


@pytest.mark.parametrize(
    ("said", "outcome"),
    [
        ("I take the pair. <next_move>m 1 3</next_move>", "same"),
        ("<next_move>m 0 0</next_move>", "changed"),
        ("<next_move>m 1 4</next_move>", "illegal"),
        ("<think>Hm.</think><next_move>m 1 3</next_move>", "rethought"),
        ("Once more.</think><next_move>m 1 3</next_move>", "rethought"),
        ("Wait, is it safe? Yes. <next_move>m 1 3</next_move>", "rethought"),
        ("If (0,4), they take (1,5). <next_move>m 1 3</next_move>", "rethought"),
        ("I resign.", "unreadable"),
    ],
)
def test_outcomes_and_the_warning_about_reruns(said, outcome, tmp_path, caplog):
    turn = llmplan.Turn(BOARD, (1, 3), trace="What if I play (1,3)?\n\nWhat if I play (0,4)?")
    with StandIn(probed(lambda _: said)) as server, llmplan.Client(tmp_path / "r") as client:
        service = llmplan.Service(base_url=server.url, model="m", chat_template="chatml")
        trials = llmplan.prune_turns([turn], client, service).set_index(["edit", "target"], drop=False)
    assert trials["outcome"][[("unedited", "none"), FINAL, ("empty", "none")]].tolist() == [
        outcome,
        "vacuous",
        outcome,
    ]
    assert ("1 of 1 unedited reruns differ" in caplog.text) == (outcome != "same")
    assert llmplan.change_rates(trials.reset_index(drop=True))["n"][:2].tolist() == [
        outcome in ("same", "changed"),
        0,
    ]


def test_answer_now_and_a_prompt_that_asks_for_another_form(tmp_path):
    own = llmplan.Turn(BOARD, (1, 3), trace="Hm.")
    theirs = replace(own, messages=(("user", "Put your move in a code block."),))

    def answer(request):
        return "1 3" if request["prompt"].endswith("<next_move>m ") else "```\n1,3\n```"

    with StandIn(probed(answer)) as server, llmplan.Client(tmp_path / "r") as client:
        read = Continuation(client, llmplan.Service(base_url=server.url, model="m", chat_template="chatml"))
        assert read(own, "Hm.", True).move == read(theirs, "Hm.", True).move == (1, 3)
    assert [request.get("stop") for request in server.answered[-2:]] == [["</"], None]


def test_another_models_trace_is_refused_unless_asked(turns, tmp_path, capsys):
    llmplan.write_turns(
        [replace(turns[0], simulated=False, model="mine", model_id="org/Big-1")], tmp_path / "turns.jsonl"
    )
    with StandIn(reader) as server:
        flags = [tmp_path, "--base-url", server.url, "--chat-template", "chatml", "--dry-run", "--model"]
        assert prune(*flags, "small") == prune(*flags, "small", "--player", "mine") == 2
        assert "would continue the reasoning of org/Big-1" in capsys.readouterr().err
        assert prune(*flags, "big-1") == prune(*flags, "small", "--other-model") == 0


def test_turns_of_one_game_are_one_piece_of_evidence():
    rows = [
        {"model": "m", "turn": turn, "edit": "branch", "target": target, "outcome": outcome, "vacuous": False}
        for turn in range(12)
        for target, outcome in (("chosen", "changed"), ("control", "same"))
    ]
    apart = pd.DataFrame(rows)
    together = apart.assign(game=apart["turn"] % 3)
    assert [llmplan.paired_tests(trials)["p"][1] for trials in (apart, together)] == [2 / 2**12, 2 / 2**3]


@pytest.mark.parametrize(("adds_it", "first"), [(False, "<s>"), (True, "")])
def test_a_template_gets_its_tokens_and_options(adds_it, first, tmp_path):
    source = "{{ bos_token }}{{ reasoning_effort }} {{ mode }} {{ messages[-1].content }}{{ pad_token }}{{ eos_token }}<think>"
    tokens = {
        "bos_token": "<s>",
        "eos_token": {"content": "</s>"},
        "pad_token": "<p>",
        "add_bos_token": adds_it,
    }
    (tmp_path / "chat_template.jinja").write_text(source)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(tokens))
    template = ChatTemplate(
        str(tmp_path), {"reasoning_effort": "high", "chat_template_kwargs": {"mode": "calm"}}
    )
    assert template.render([{"role": "user", "content": "Go"}], "").startswith(
        f"{first}high calm Go<p></s><think>"
    )


@pytest.mark.parametrize("sign", ["{{ m.reasoning_content }}{% endfor %}A:", "{% endfor %}A:<|muse|>"])
def test_a_templates_unknown_marks_must_be_declared(sign, tmp_path):
    (path := tmp_path / "t.jinja").write_text(
        "{% for m in messages %}{{ m.role[0] | upper }}:{{ m.content }}" + sign
    )
    with pytest.raises(llmplan.InputError, match="--think-marks"):
        ChatTemplate(str(path))
    template = ChatTemplate(str(path), marks=("<|muse|>", "<|done|>"))
    assert template.render([{"role": "user", "content": "Go"}], "Hm.") == "U:GoA:<|muse|>Hm.<|done|>"
