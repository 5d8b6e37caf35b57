// What is on show, and the address that names it: #turn=KEY&node=MOVE+MOVE, then the filters.

const PANES = ["first", "second", "rival"];
const view = {  // and all that `stateOf` gives
  row: undefined,
  turn: undefined,
  trees: {first: [], second: [], rival: []},  // the places of each
  pane: "first",  // the tree that holds the chosen node
  place: undefined,
  spans: [],  // the words that are lit
  at: 0,  // and which of them is in view
};
const say = message => { $("status").textContent = message; };

function writeAddress(isNewEntry) {
  const parts = {turn: view.row.name, node: view.place.address, tree: view.pane !== "first" && view.pane, ...chosenFilters()};
  const address = `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value))}`;
  if (address !== location.hash) history[isNewEntry ? "pushState" : "replaceState"](null, "", address);
}

async function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1)), name = parts.get("turn");
  for (const field of filters.elements) {
    if (field.type === "checkbox") field.checked = parts.has(field.name);
    else if (field.name) field.value = parts.get(field.name) ?? "";
  }
  const named = STUDY.turns.find(row => row.name === name), search = findTurns();
  if (!named) await search;
  await showTurn(named ?? finder.rows[0] ?? STUDY.turns[0], parts.get("node") ?? "", PANES.find(pane => pane === parts.get("tree")));
  if (name && !named) say(`This page has no turn named ${name}.`);
  else if (view.place.address !== (parts.get("node") ?? "")) say(`This tree has no node ${parts.get("node")}.`);
  if (await search) drawList(view.row);
}

// How the trace names cells, if that is not as the board and the tree do.
function otherCells() {
  const cells = view.turn.record.notation?.cells;
  return cells === "zero-based" ? undefined : cells;
}

async function showTurn(row, address = "", pane = "first") {
  const turn = await unpack(row);
  Object.assign(view, {row, turn});
  const {model, simulated, summary: isSummary, fen, trace, rules} = turn.record;
  $("title").textContent = row.name;
  $("trace-title").textContent = isSummary ? "Summary of the reasoning" : trace ? "Trace" : "This turn has no trace";
  const facts = [["Player", model + (simulated ? " (a simulated player, not an LLM)" : "")], ["Played", turn.played], ["Game", rules], ["FEN", fen]];
  if (otherCells()) facts.splice(2, 0, ["Cells", `${otherCells()} in the trace; from 0 here`]);
  $("facts").replaceChildren(...facts.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]));
  $("trace").scrollTop = 0;
  showWork(address, pane);
}

// Draws the turn's trees as they stand now, and chooses the node at `address`, or the nearest above it.
function showWork(address, pane = "first") {
  const {row, turn} = view, {work, rival} = Object.assign(view, stateOf(row, turn));
  const hadFocus = $("trees").contains(document.activeElement), second = secondTree(turn, work), beside = second ?? rival;
  const done = each => [isChanged(each) && "✎ corrected", each.checked && "✓ checked"].filter(Boolean).join(" and ");
  const credit = each => done(each) && `; ${done(each)}${each.by ? ` by ${each.by}` : ""}`;
  const differences = each => `; ${count(measure(work.nodes, each.nodes).differences, "difference")}`;
  showPane("first", work, beside, `Tree (${work.extractor ?? "as given"})`, credit(work));
  showPane("second", second, work, `Second tree (${second?.name})`, second && differences(second));
  showPane("rival", rival, work, `⚠ Other work (${rival?.extractor ?? "as given"})`, rival && differences(rival) + credit(rival));
  $("conflict").hidden = !rival;
  $("warning").hidden = !storage.failed;
  updateRow(row, turn, view);
  drawList(row);
  const shown = view.trees[pane].length ? pane : "first";
  choose(nearest(shown, address), shown, hadFocus);
}

// Draws `tree` with the lines marked that `other` lacks, or hides the pane if there is no tree.
function showPane(pane, tree, other, title, note) {
  view.trees[pane] = tree ? placesOf(view.turn, tree.nodes) : [];
  drawTree($(pane), view.turn, view.trees[pane], other && lineKeys(other.nodes));
  const {size, depth, breadth} = measure(tree?.nodes ?? []);
  $(`${pane}-pane`).hidden = !tree;
  $(`${pane}-title`).textContent = tree ? title : "";
  $(`${pane}-note`).textContent = tree ? `size ${size}, depth ${depth}, breadth ${breadth}${note}` : "";
}

// Brings the chosen move into view in its tree, and with `isWhole` scrolls the page to it too.
function reveal(isWhole) {
  const move = view.place.element.querySelector(".move");
  scrollWithin($(view.pane), move);
  if (!isWhole) return;
  move.scrollIntoView({block: "nearest"});
  const covered = view.place.element.getBoundingClientRect().bottom - $("footer").getBoundingClientRect().top;
  if (covered > 0) scrollBy(0, covered);  // in a narrow window the footer lies over the page
}

const nearest = (pane, address) => view.trees[pane].findLast(place => !place.parent || `${address} `.startsWith(`${place.address} `));

function choose(place, pane = view.pane, withFocus = true) {
  // An open question was about the node and the tree as they were.
  withFocus ||= $("prompt").contains(document.activeElement);
  $("prompt").hidden = true;
  view.place?.element.setAttribute("aria-selected", false);
  view.place?.element.setAttribute("tabindex", -1);
  Object.assign(view, {place, pane});
  place.element.setAttribute("aria-selected", true);
  place.element.setAttribute("tabindex", 0);
  if (withFocus) place.element.focus({preventScroll: true});
  drawBoard(view.turn, place);
  reveal(Boolean(place.parent) && (withFocus || document.activeElement === document.body));
  const trace = view.turn.record.trace ?? "", {words, move} = place.node;
  if (!place.parent) return light(occurrences(trace, finder.words), "Hit", "");
  if (words.length) return light(words, "Words", "");
  const written = [...new Set([place.label.replace(/[+#]$/, ""), move])].flatMap(name => occurrences(trace, name, true));
  const named = Object.hasOwn(view.turn.named, move) ? view.turn.named[move] : written.sort((a, b) => a[0] - b[0]);
  light(named, "No words are tied to this node. Its move is named here: place", "No words are tied to this node, and its move was not found in the trace.");
}

// Lights `spans` in the trace. `noun` starts the status line, and `otherwise` is that line if there are none.
function light(spans, noun, otherwise, at = 0) {
  Object.assign(view, {spans, noun, at});
  drawTrace(view.turn, [
    ...view.trees[view.pane].flatMap(({node, address}) => node.words.map(span => ({span, kind: "tied", address}))),
    ...spans.map((span, n) => ({span, kind: n === at ? "lit current" : "lit"})),
  ]);
  scrollWithin($("trace"), $("trace").querySelector(".current"));
  say(spans.length ? `${noun} ${at + 1} of ${spans.length}.` : otherwise);
}

function stepWords(step) {
  const {spans, noun, at} = view;
  if (spans.length) light(spans, noun, "", (at + step + spans.length) % spans.length);
}

function stepNode(find) {
  const places = view.trees[view.pane], place = find(view.place, places, places.indexOf(view.place));
  choose(place ?? view.place);
  writeAddress(false);
}

async function openTurn(row, isNewEntry = true) {
  await showTurn(row);
  writeAddress(isNewEntry);
}

async function stepTurn(step) {
  const {rows} = finder, here = rows.findIndex(row => row.number === view.row.number);
  const row = rows[here < 0 ? 0 : Math.max(0, Math.min(rows.length - 1, here + step))];
  if (row && row.number !== view.row.number) await openTurn(row);
  else say(step > 0 ? "No turn follows in the list." : "No turn comes before in the list.");
}
