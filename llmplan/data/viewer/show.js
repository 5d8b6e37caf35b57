// What is on show, and the address that names it: #turn=KEY&node=MOVE+MOVE, then the filters.

const view = {
  row: undefined,
  turn: undefined,
  work: undefined,
  trees: {first: [], second: []},  // the places of each
  pane: "first",  // the tree that holds the chosen node
  place: undefined,
  spans: [],  // the words that are lit
  at: 0,  // and which of them is in view
};
const say = message => { $("status").textContent = message; };

function writeAddress(isNewEntry) {
  const parts = {turn: view.row.name, node: view.place.address, tree: view.pane === "second" && "second", ...chosenFilters()};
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
  await showTurn(named ?? finder.rows[0] ?? STUDY.turns[0], parts.get("node") ?? "", parts.has("tree") ? "second" : "first");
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
  const {row, turn} = view, work = view.work = workOn(row, turn), second = secondTree(turn, work);
  const hadFocus = $("trees").contains(document.activeElement);
  view.trees = {first: placesOf(turn, work.nodes), second: second ? placesOf(turn, second.nodes) : []};
  drawTree($("first"), turn, view.trees.first, second && lineKeys(second.nodes));
  drawTree($("second"), turn, view.trees.second, lineKeys(work.nodes));
  const sizes = nodes => (({size, depth, breadth}) => `size ${size}, depth ${depth}, breadth ${breadth}`)(measure(nodes));
  const done = [isChanged(work) && "✎ corrected", work.checked && "✓ checked"].filter(Boolean).join(" and ");
  $("first-title").textContent = `Tree (${work.extractor ?? "as given"})`;
  $("first-note").textContent = sizes(work.nodes) + (done && `; ${done}${work.by ? ` by ${work.by}` : ""}`);
  $("second-pane").hidden = !second;
  $("second-title").textContent = second ? `Second tree (${second.name})` : "";
  $("second-note").textContent = second ? `${sizes(second.nodes)}; ${count(measure(work.nodes, second.nodes).differences, "difference")}` : "";
  $("progress").textContent = `${count(workedRows().length, "turn")} worked on`;
  $("warning").hidden = !storage.failed;
  drawList(row);
  const shown = second ? pane : "first";
  choose(nearest(shown, address), shown, hadFocus);
}

const nearest = (pane, address) => view.trees[pane].findLast(place => !place.parent || `${address} `.startsWith(`${place.address} `));

function choose(place, pane = view.pane, withFocus = true) {
  view.place?.element.setAttribute("aria-selected", false);
  view.place?.element.setAttribute("tabindex", -1);
  Object.assign(view, {place, pane});
  place.element.setAttribute("aria-selected", true);
  place.element.setAttribute("tabindex", 0);
  if (withFocus) place.element.focus({preventScroll: true});
  scrollWithin($(pane), place.element);
  drawBoard(view.turn, place);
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
