"""The viewer in a real browser: finding, links, the keyboard, and the way from a correction to a fit."""

import itertools
import json
import os
import random
import shutil
import time
from dataclasses import replace
from pathlib import Path

import chess
import pytest
from playwright.sync_api import expect, sync_playwright

from llmplan import Board, Tree, Turn, make_game, read_turns, simulate_turns, write_turns
from llmplan.cli.app import main
from llmplan.trees.correction import Correction

BOARD = Board.from_fen("9/4W4/4B4/9")
HEAPS = f"{Path(__file__).parent / 'fixtures' / 'heaps.py'}:Heaps"
HTML = '</div></script><script>document.title = "ran"</script><img src=x onerror="document.title = 1"> &amp; <!--'
TRACE = (
    f"{HTML} 🙂🙂\n\nIf I play (1,3), <b>they</b> block at (1,2). Then I play (2,2).\n\n"
    + "Nothing happens here.\n" * 150
    + "What about (0,4)? The cell (3,3) is empty. So I choose (1,3)."
)
TURNS = [
    Turn(BOARD, (1, 3), HTML, TRACE, game=HTML, key=HTML),
    Turn(
        BOARD, (1, 3), "other", TRACE, Tree.from_nested([["3,3", ["9,9"]], "2,4", "2,4"]), HTML, key="judged"
    ),
    Turn(
        make_game("chess").board(),
        "g1f3",
        "other",
        "If I play Nf3, they reply d5. A fork, a FORK!",
        key="chess",
    ),
]
STORED, VISITS = "({...localStorage})", itertools.count()
expect.set_options(timeout=30_000)


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("REQUIRE_DATA") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=chromium))
        browser.close()


class User:
    """Somebody who runs `llmplan view` in `folder`, and works in the page."""

    def __init__(self, page, folder):
        self.page, self.file, self.out = page, folder / "turns.jsonl", folder / "view.html"

    def new_tab(self):
        """The same person in another tab, with a page of its own."""
        context = self.page.context
        return User(context.new_page(), self.file.parent / f"tab {len(context.pages)}")

    def hear(self, other):
        """Wait until what `other` has stored has reached this tab."""
        stored, deadline = other.page.evaluate(STORED), time.monotonic() + 30
        while self.page.evaluate(STORED) != stored:
            assert time.monotonic() < deadline
        self.wait()

    def open(self, turns, *options):
        write_turns(turns, self.file)
        assert run("view", self.file, "--out", self.out, *options) == 0
        self.page.goto(f"{self.out.as_uri()}?{next(VISITS)}")  # a new address is always loaded anew
        return self.wait()

    def wait(self):
        self.page.evaluate("queue")  # the page's actions that are under way
        return self.page

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.wait()

    def answer(self, key, text):
        self.press(key)
        self.page.keyboard.insert_text(text)
        self.press("Enter")

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def nodes(self, selector="#first [data-node]"):
        return self.page.locator(selector).evaluate_all("all => all.map(e => e.dataset.node).filter(Boolean)")

    def place(self):
        """The turn and the node on show."""
        return self.texts("#title")[0], "".join(self.nodes('[role="treeitem"][aria-selected="true"]'))

    def status(self):
        return self.texts("#status")[0]

    def save(self):
        with self.page.expect_download() as download:
            self.press("s")
            if self.page.is_visible("#prompt"):
                self.page.keyboard.insert_text("a test")
                self.press("Enter")
        download.value.save_as(saved := self.file.with_name("corrections.jsonl"))
        return saved


@pytest.fixture
def user(browser, tmp_path):
    context, faults = browser.new_context(viewport={"width": 1300, "height": 700}), []
    context.on(
        "request", lambda request: request.url.startswith(("file:", "blob:")) or faults.append(request.url)
    )
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda message: faults.append(message.text))
    yield User(context.new_page(), tmp_path)
    context.close()
    assert not faults


def test_text_stays_text_and_nodes_show_their_words(user):
    page = user.open(TURNS)
    assert user.texts("#trace") == [TRACE] and user.texts("#turns .name") == [HTML, "judged", "chess"]
    assert page.locator("img, b").count() == 0 and page.title().startswith("llmplan")

    user.press("ArrowRight", "ArrowRight", "ArrowDown")
    assert user.texts(".lit") == ["(2,2)"] and user.texts(".ply") == ["1", "2", "3"]
    assert page.evaluate("getComputedStyle(document.activeElement).outlineWidth") == "3px"
    user.press("End")  # far down the trace
    expect(page.locator(".current")).to_be_in_viewport()
    assert user.texts(".current") == ["(0,4)"]
    user.press("Home", "ArrowDown", "n")
    assert user.status() == "Words 2 of 2."
    page.get_by_text("(0,4)").click()
    assert user.place() == (HTML, "0,4")

    user.press("j", "ArrowDown")  # a judge's tree, with nodes that the extractor does not find
    assert user.texts(".lit") == ["(3,3)"] and "No words are tied" in user.status()
    user.press("ArrowDown")
    assert user.texts(".lit") == [] and "not found" in user.status()
    assert (
        user.nodes() == ["3,3", "3,3 9,9", "2,4", "2,4~2"] and user.texts("#first .note") == [" illegal"] * 3
    )

    user.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Mark the turn as checked")
    user.press("Escape")
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert all(page.locator(part).bounding_box()["height"] > 100 for part in ("svg", "#trace", "#first"))


def test_finding_and_links(user, tmp_path):
    many = [replace(turn, key=f"s{n}") for n, turn in enumerate(simulate_turns("shallow", 60))]
    write_turns(
        [TURNS[2].with_tree(Tree.from_lines([["g1f3"], ["e2e4"]]), "judge")], tmp_path / "judged.jsonl"
    )
    page = user.open([*TURNS, *many], "--compare", tmp_path / "judged.jsonl")
    names = page.locator("#turns .name")
    expect(names).to_have_count(50)
    user.press("J")
    assert user.place() == ("s47", "") and names.count() == 13

    for field, value, found in [
        ("model", "other", ["judged", "chess"]),
        ("game", "chess", ["chess"]),
        ("game", HTML, [HTML]),
        ("state", "disagree", ["chess"]),
        ("min_depth", "3", [HTML]),
        ("max_breadth", "1", ["chess"]),
        ("name", "S59", ["s59"]),
        ("words", "<B>they", [HTML, "judged"]),
        ("words", "(.*", []),
    ]:
        control = page.locator(f"[name={field}]")
        control.select_option(value) if field in ("model", "game", "state") else control.fill(value)
        expect(names).to_have_text(found)
        page.get_by_role("button", name="Clear").click()
        expect(page.locator("#found")).to_have_text("63 of 63 turns")
    for order, first in [("breadth", "judged"), ("differences", "chess"), ("depth", HTML)]:
        page.select_option("[name=sort]", order)
        expect(page.locator("#title")).to_have_text(first)

    user.press("Escape")
    user.answer("/", "fork")
    expect(page.locator(".lit")).to_have_text(["fork", "FORK"])
    assert user.nodes("[data-node]:has(.alone)") == ["g1f3 d7d5", "e2e4"]
    user.press("d", "d")
    link = page.url
    assert link.endswith("#turn=chess&node=e2e4&tree=second&words=fork&sort=depth&descending=on")

    page.goto(f"{link.partition('#')[0]}#turn=judged&node=3,3+9,9")
    expect(page.locator("#title")).to_have_text("judged")
    page.reload()
    user.wait()
    assert user.place() == ("judged", "3,3 9,9")
    page.go_back()
    expect(names).to_have_text(["chess"])
    assert user.place() == ("chess", "e2e4") and page.url == link
    user.press("y")
    assert user.nodes() == ["g1f3", "g1f3 d7d5", "e2e4"]
    page.goto(f"{user.out.as_uri()}#turn=absent")
    expect(page.locator("#status")).to_have_text("This page has no turn named absent.")


@pytest.mark.parametrize(
    ("name", "typed", "moves", "illegal"),
    [
        ("connect-four", ["(5, 3) 4,3", "m 5 0", "5 6"], ["5,3", "4,3", "5,0", "5,6"], "0,0"),
        ("chess", ["1. e4 e5", "Nf3", "b1c3"], ["e2e4", "e7e5", "g1f3", "b1c3"], "Ke2"),
    ],
)
def test_from_a_correction_to_a_fit(user, capsys, name, typed, moves, illegal):
    game, (first, reply, second, third) = make_game(name), moves
    trace = "🙂 One way, the other way, or the other way round."
    target = Turn(game.board(), first, "simulated-myopic", trace, key="mend me", simulated=True)
    turns = [target, *simulate_turns("myopic", 24, game=game)[1:]]
    page = user.open(turns)
    before = user.file.read_bytes()

    user.answer("A", illegal)
    assert f"{illegal} is not a legal move" in user.status() and user.nodes() == [first]
    user.press("Escape")
    user.answer("A", typed[0])
    user.answer("A", typed[1])
    user.answer("e", typed[2])
    assert user.nodes() == [first, f"{first} {reply}", third]
    user.press("x", "ArrowUp", "v")  # the candidate becomes a follow-up
    assert user.nodes() == [first, f"{first} {reply}", f"{first} {reply} {third}"]
    user.press("ArrowLeft", "x", "Home", "v")  # the reply cannot be a first move
    assert "would not be legal for White in this position" in user.status()
    user.press("u", "u", "U", "u", "End", "[")
    assert user.nodes() == [second, first, f"{first} {reply}"]
    user.press("t")
    page.keyboard.insert_text("other way")
    user.press("ArrowDown", "Enter", "End", "Delete", "Control+z")
    page.evaluate("t => (t = $('trace').firstChild.firstChild, getSelection().setBaseAndExtent(t, 3, t, 10))")
    user.press("t", "c")

    page.reload()
    user.wait()
    assert user.nodes() == [second, first, f"{first} {reply}"] and user.texts(".lit") == ["One way"]
    assert user.texts("#turns .name")[0] == "✓ ✎ mend me"
    (turn,) = read_turns(saved := user.save())
    assert turn.tree.to_nested() == [[second], [first, [reply]]] and (turn.extractor, turn.checked) == (
        "corrected",
        True,
    )
    assert (turn.correction.by, turn.correction.extractor, turn.correction.original.size) == (
        "a test",
        "offline",
        1,
    )
    assert list(turn.correction.words.values()) == [
        ((trace.rindex("other"), trace.rindex(" round")),),
        ((2, 9),),
    ]
    assert user.file.read_bytes() == before

    capsys.readouterr()
    assert run("score", saved, "--json") == 0
    assert [row["recall"] for row in json.loads(capsys.readouterr().out)["scores"][:2]] == [0.5, 0]

    # The second turn gets a tree of one candidate, which no model can fit.
    user.press("j")
    while len(user.nodes('#first [aria-level="2"]')) > 1:
        user.press("Home", "ArrowDown", "Delete")
    with page.expect_download() as download:
        user.press("s")
    download.value.save_as(saved)
    fit = ("fit", user.file, "--starts", 1, "--draws", 1, "--jobs", 1, "--json")
    assert run(*fit, "--corrections", saved) == 0
    printed = capsys.readouterr()
    assert "2 of 24 turns have their trees" in printed.err
    assert json.loads(printed.out)["skipped"]["there are fewer than two candidates"] == 1

    page.evaluate("localStorage.clear()")  # as on a colleague's machine
    user.open(turns, "--corrections", saved)
    assert "corrected and ✓ checked by a test" in user.texts("#first-note")[0]


def test_words_in_another_notation_are_not_offered_as_the_move(user):
    page = user.open([Turn(BOARD, (1, 3), trace="(3,3)")], "--notation", "one-based")
    assert "one-based in the trace" in user.texts("#facts")[0]
    page.locator("#trace").select_text()
    user.press("A")
    assert (
        page.locator(":focus").input_value() == ""
        and page.get_by_text("from 0, unlike the trace").is_visible()
    )


def test_in_a_game_of_ones_own_a_far_illegal_move_is_refused_on_reading(user, capsys):
    user.open(
        [Turn(make_game(HEAPS).board(), "a1", trace="If I play a1, they reply b2.", key="mine")],
        "--game",
        HEAPS,
    )
    user.answer("A", "a4")
    assert "a4 is not a legal move" in user.status()
    user.press("Escape")
    user.answer("A", "c5 c1")
    assert user.texts("#first .alone") == [" unverified, ≠ only here"] * 2
    assert run("score", user.save(), "--game", HEAPS) == 2
    assert "turn 'mine' is refused: the last move of the line 'c5 c1' is illegal" in capsys.readouterr().err


RULES_ALONG_A_LINE = """([spec, turn, line]) => {
  const rules = SCRIPTED_RULES.get(spec);
  let position = rules.start(turn);
  return line.map(played => {
    const moves = rules.moves(position), labels = Object.fromEntries(moves.map(each => [each.move, each.label]));
    position = rules.play(position, moves.find(each => each.move === played));
    return [labels, rules.rows(position), rules.mark(position)];
  });
}"""
STARTS = [
    ("chess", None),
    ("chess", "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1"),  # castling
    ("chess", "r3k2r/8/8/8/8/8/6b1/R3K2R w KQkq - 0 1"),  # castling through check, and rooks that are taken
    ("chess", "8/2p5/3p4/KP5r/1R3pPk/8/4P3/8 b - - 0 1"),  # pins
    ("chess", "4k3/1p1p3p/8/P1P1PpP1/8/8/8/4K3 w - f6 0 1"),  # en passant
    ("chess", "n1n5/PPPk4/8/8/8/8/4Kppp/5N1N b - - 0 1"),  # promotions
    ("chess", "7k/p7/8/8/8/Q1Q5/8/Q3K3 b - - 0 1"),  # moves that need a file and a rank; mate and stalemate
    ("chess", "4k3/8/8/3p4/4B3/8/8/4KN2 b - - 146 90"),  # draws
    *((name, None) for name in ("four-in-a-row", "tic-tac-toe", "connect-four", "mnk:rows=2,columns=12,k=3")),
]


def test_the_pages_rules_are_those_of_python(user):
    boards, rng = [make_game(name).board(fen) for name, fen in STARTS], random.Random(0)
    page = user.open([Turn(board, None, tree=Tree()) for board in boards])
    for start in boards * 2:
        board, game, line, expected = start, start.rules, [], []
        while not board.is_over and len(line) < 30:
            texts = {Tree.from_lines([[move]]).to_nested()[0][0]: move for move in board.legal_moves()}
            line.append(rng.choice(list(texts)))
            ((_, mark, _, after),) = Tree.from_lines([[texts[line[-1]]]]).walk(board)
            expected.append(
                [
                    {text: game.label(board, move) for text, move in texts.items()},
                    list(game.diagram(after).rows),
                    mark,
                ]
            )
            board = after
        turn = {"record": Turn(start, None).to_record(), "frame": {"rows": game.diagram(start).rows}}
        assert page.evaluate(RULES_ALONG_A_LINE, [game.spec, json.loads(json.dumps(turn)), line]) == expected


def spellings(board, rng):
    """Legal moves as people write them, and near misses."""
    for move in board.legal_moves:
        san, uci = board.san(move), move.uci()
        yield from (san, uci, board.lan(move), san.replace("x", ""), san.lower(), san.capitalize(), uci[:4])
        yield from (rng.choice(["", *"KQRBN"]) + origin + uci[2:] for origin in ("", uci[0], uci[1], uci[:2]))
    yield from ("O-O", "O-O-O", "0-0", "0-0-0+", "Kg1", "Kc8", "Ke1g1", "Ke1h1")
    yield from (f"e{rank}{file}{rank}" for rank in "18" for file in "achg")


TYPED = """([fen, texts]) => {
  view.turn = {...view.turn, record: {...view.turn.record, fen}};
  const [root] = placesOf(view.turn, []);
  return JSON.stringify(JSON.parse(texts).map(text => {
    try {
      return readLine(root, text).line.join(" ");
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
    }
  }));
}"""


def test_typed_chess_moves_are_read_as_python_chess_reads_them(user):
    page, rng, kinds = user.open([TURNS[2]]), random.Random(0), set()
    user.answer("A", "e4 c5 b4 e5 Bc5")
    assert "Bc5 is not a legal move" in user.status()
    for fen in [fen or chess.STARTING_FEN for name, fen in STARTS if name == "chess"]:
        board = chess.Board(fen)
        while board.ply() < chess.Board(fen).ply() + 25 and not board.is_game_over():
            expected = {}
            for text in dict.fromkeys(spellings(board, rng)):
                typed = rng.choice(["", "", "4. ", "4.", "12...", "12… "]) + text + rng.choice(["", "!?"])
                try:
                    expected[typed] = board.parse_san(text).uci()
                    kinds.add(text)
                except ValueError:
                    expected[typed] = None
            read = json.loads(page.evaluate(TYPED, [board.fen(), json.dumps(list(expected))]))
            assert dict(zip(expected, read, strict=True)) == expected, board.fen()
            for _ in range(rng.randint(3, 7)):
                if moves := list(board.legal_moves):
                    board.push(rng.choice(moves))
    assert kinds >= {"e1h1", "O-O", "0-0-0+", "gxf6"}


def plain(*moves, key="one", maker="offline", by=None):
    """A turn whose tree has these candidates. With `by`, as that person corrected it from the offline tree."""
    tree = Tree.from_nested(list(moves))
    turn = Turn(BOARD, (1, 3), trace="I play (1,3).", tree=tree, extractor=maker, key=key)
    if by:
        return replace(
            turn, extractor="corrected", correction=Correction(by, Tree.from_nested(["1,3"]), maker)
        )
    return turn


def test_a_colleagues_work_survives(user, tmp_path):
    turns = [plain("1,3", key=key) for key in ("one", "two", "three")]
    theirs = [plain("0,0", key=key, by="Ann") for key in ("one", "two", "three", "of another file")]
    write_turns(theirs, file := tmp_path / "ann.jsonl")
    page = user.open(turns)
    user.press("c", "c", "j")
    user.answer("A", "3,3")
    user.open(turns, "--corrections", file, "--limit", 2)
    assert user.nodes() == ["0,0"] and page.is_hidden("#conflict")
    user.press("j")
    assert (user.nodes(), user.nodes("#rival [data-node]")) == (["0,0"], ["1,3", "3,3"])
    assert page.is_visible("#conflict") and user.texts("#turns .name") == ["✎ one", "⚠ ✎ two"]
    assert read_turns(user.save()) == theirs and "1 turn in conflict" in user.status()

    user.press("M")
    assert user.nodes() == ["0,0"] and page.is_hidden("#conflict")
    user.press("u", "m", "k", "c")
    one, two, *rest = read_turns(saved := user.save())
    assert (one.tree, one.checked, one.correction.by) == (theirs[0].tree, True, "Ann; a test")
    assert (two.tree.size, two.correction.by, rest) == (2, "a test", theirs[2:])

    user.open(turns, "--corrections", saved, "--turn", "one")  # what one saved oneself is no conflict
    assert user.texts("#progress") == ["1 turn worked on"]
    assert read_turns(user.save()) == [one, two, *rest] and "1 turn of other pages" in user.status()


def test_edits_belong_to_their_tree_and_tab(user):
    user.open([plain("1,3")])
    user.press("c")
    (tab := user.new_tab()).open([plain("2,2", maker="judge")], "--compare", "offline")
    tab.page.select_option("[name=state]", "disagree")
    tab.page.evaluate("applyFilters()")
    assert tab.nodes() == ["2,2"] and tab.texts("#turns .name") == ["⚠ one"]

    user.answer("A", "0,0")
    tab.open([plain("1,3")])
    user.press("e")
    tab.answer("A", "3,3")
    expect(user.page.locator("#prompt")).to_be_hidden()
    user.press("u")
    assert "changed in another tab" in user.status() and user.nodes() == ["1,3", "0,0", "3,3"]


def test_what_a_released_page_stored_is_kept_and_stays_with_its_tree(user):
    stored = json.loads((Path(__file__).parent / "fixtures" / "viewer_storage_v1.json").read_text())
    page = user.open([plain("2,2", maker="judge")])
    page.evaluate("stored => void Object.assign(localStorage, stored)", stored)
    for turn in (plain("2,2", maker="judge"), plain("0,0", by="Ann")):
        user.open([turn])
        assert len(user.nodes()) == 1 and user.nodes("#rival [data-node]") == ["1,3", "3,3"]
    user.open([plain("1,3")])
    user.answer("A", "0,1")
    (turn,) = read_turns(user.save())
    assert (turn.tree.size, turn.correction.by) == (3, "Bo") and page.is_hidden("#conflict")
    assert page.evaluate(STORED).items() >= stored.items()


def test_slips_of_the_hand(user):
    page = user.open(TURNS)
    page.fill("#by", "me")
    user.press("Enter", "End")
    assert page.input_value("#by") == "me" and user.texts(".lit") == ["(0,4)"]
    user.answer("e", "0,5")
    user.press("ArrowUp", "ArrowDown")
    assert user.texts(".lit") == [] and "No words are tied" in user.status()

    for elsewhere in ('[data-node="1,3"]', '[data-turn="judged"]'):
        user.press("e")
        page.click(elsewhere)
        expect(page.locator("#prompt")).to_be_hidden()
    user.press("Escape", "ArrowDown", "ArrowDown")
    page.dblclick('[data-key="Delete"]')
    user.wait()
    assert user.nodes() == ["3,3", "2,4", "2,4~2"]
    for _ in range(3):  # a key that is held repeats
        page.keyboard.down("Delete")
    user.wait()
    assert user.nodes() == ["2,4", "2,4~2"]

    page.evaluate("void (Storage.prototype.setItem = () => { throw new DOMException('full'); })")
    user.answer("A", "0,0")
    assert page.is_visible("#warning") and read_turns(user.save())[1].tree.breadth == 3


IN_SIGHT = """() => {
  const move = view.place.element.querySelector(".move"), {left, right, top, bottom} = move.getBoundingClientRect();
  return [left + 2, right - 2].every(x => document.elementFromPoint(x, (top + bottom) / 2) === move);
}"""


def test_the_chosen_node_of_a_deep_line_is_in_sight(user):
    line = ["g1f3", "g8f6", "f3g1", "f6g8"] * 6
    page = user.open([TURNS[2].with_tree(Tree.from_lines([line]), "judge")])
    for width, height in [(390, 844), (1093, 510), (1280, 800)]:
        page.set_viewport_size({"width": width, "height": height})
        user.press("End")
        user.answer("a", "e4")
        assert page.evaluate(IN_SIGHT) and page.locator("#first").bounding_box()["height"] > 150
        expect(page.locator("#status")).to_be_in_viewport()
        user.press("u", "Home", "ArrowDown")
        assert page.evaluate(IN_SIGHT) and page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("seed", [0])
def test_no_correction_is_lost_unless_the_user_chose_so(user, tmp_path, seed):
    """Each edit adds a move of its own, so that it can be followed through tabs, pages and files."""
    rng, board, keys = random.Random(seed), Board(), ["one", "two"]
    unused = (f"{row},{column}" for row in range(1, 4) for column in range(9))
    trees = {}  # for each turn as some page was given it: the candidates that it must show
    given_up, files, pages, undo = set(), [], {}, {}

    def candidates(turn):
        return [move for move, *_ in turn.tree.to_nested()]

    def new_page(tab):
        maker, move = rng.choice([("offline", "0,0"), ("judge", "0,1")])
        turns = [
            Turn(board, None, trace="Hm.", tree=Tree.from_nested([move]), extractor=maker, key=key)
            for key in keys
        ]
        file, limit = rng.choice([None, *files[-2:]]), rng.choice([1, 2, 2])
        tab.open(turns, "--limit", limit, *(["--corrections", file] if file else []))
        given = {turn.key: turn for turn in [*turns, *(read_turns(file) if file else [])]}
        pages[tab], undo[tab] = (list(given.values())[:limit], list(given.values())[limit:]), []
        trees.update({turn: candidates(turn) for turn in pages[tab][0] if turn not in trees})

    tabs = [last := user, user.new_tab(), user.new_tab()]
    for tab in tabs:
        new_page(tab)
    for step in range(50):
        (tab := rng.choice(tabs)).hear(last)
        last, (shown, hidden) = tab, pages[tab]
        turn = rng.choice(shown)
        tab.page.evaluate("number => openTurn(STUDY.turns[number])", shown.index(turn))
        before, rival = tab.nodes(), tab.nodes("#rival [data-node]")
        assert before == trees[turn]
        elsewhere = {move for other in trees if other.key == turn.key for move in trees[other]}
        assert rival or elsewhere <= {"0,0", "0,1", *before, *given_up}

        action = rng.choice("AAAAAcuuRmMssp")
        if action == "A":
            tab.answer("A", move := next(unused))
            trees[turn] = [*before, move]
        elif action in "cR" or (action in "mM" and rival):
            tab.press(action)
            trees[turn] = {"R": candidates(turn), "m": rival}.get(action, before)
            given_up |= {*before, *(rival if action == "M" else [])} - set(trees[turn])
        elif action == "u" and undo[tab]:
            turn, earlier, later = undo[tab].pop()
            tab.press("u")
            if tab.status() == "Undone.":
                assert trees[turn] == later
                trees[turn] = earlier
                given_up |= set(later) - set(earlier)
            continue
        else:
            worked = [each for each in [*shown, *hidden] if each.correction]
            worked += [each for each in shown if trees[each] != candidates(each)]
            if action == "s" and worked:
                files.append(tab.save().rename(tmp_path / f"saved {step}.jsonl"))
                saved = {each.key: candidates(each) for each in read_turns(files[-1])}
                for each in worked:
                    assert saved[each.key] == (trees[each] if each in shown else candidates(each))
            if action in "sp":
                new_page(tab)
            continue
        undo[tab].append((turn, before, trees[turn]))
    assert len(files) > 1 and given_up
