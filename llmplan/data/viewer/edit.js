// Correcting a tree. Every change goes through `change`, which refuses an illegal move and remembers the step for undo.

class Refusal extends Error {}
const steps = {undo: [], redo: []};  // each is {row, from, to, address}: the stored text that it expects, and what to go back to
let held;  // the node that was cut: {row, address}

// Replaces the turn's stored text, unless another tab has changed it from `expected`. The way back goes on the list `back`.
function replaceStored(expected, text, address, back) {
  const {row, place} = view;
  if (storage.get(keyOf(row)) !== expected) {
    showWork(place.address);
    throw new Refusal("Refused: this turn has since been changed in another tab. It is shown as it stands.");
  }
  back.push({row, from: text, to: expected, address: place.address});
  storage.set(keyOf(row), text);
  showWork(address);
  writeAddress(false);
}

// Stores `work`, and the rivals that are `seen`. Work that leaves the turn as the page came with it is no work.
function keep(work, address, seen = view.seen) {
  const entry = signature(work) === signature(view.given) ? {seen} : {work, seen};
  replaceStored(view.stored, JSON.stringify(entry), address, steps.undo);
  steps.redo = [];
}

async function retrace(from, to) {
  const step = steps[from].pop();
  if (!step) throw new Refusal(`There is nothing to ${from}.`);
  if (step.row !== view.row) await openTurn(step.row);
  replaceStored(step.from, step.to, step.address, steps[to]);
  say(from === "undo" ? "Undone." : "Redone.");
}

// Either way the rival stays stored, for the page in which it was made.
function decide(takesRival) {
  const {work, rival, seen, place} = view;
  if (!rival) throw new Refusal("This turn has no conflict to decide.");
  keep(takesRival ? rival : work, place.address, [...seen, signature(rival)]);
  say(`${takesRival ? "The other work has replaced this tree" : "This tree stays"}. Press u to undo.`);
}

function refuseImpossible(work) {
  const inherited = lineKeys(fromNested(work.original)), places = placesOf(view.turn, work.nodes);
  const bad = places.find(place => isImpossible(place) && !inherited.has(lineKey(place.line)));
  if (bad) throw new Refusal(`Refused: ${bad.label} would not be legal ${where(bad.parent)}. The tree is unchanged.`);
  if (measure(work.nodes).depth > STUDY.max_depth) throw new Refusal(`A tree may be at most ${STUDY.max_depth} plies deep.`);
}

function where(place) {
  const after = place.parent ? `after ${lineText(place)}` : "in this position";
  return `for ${sideAt(view.turn, place.line.length + 1)} ${after}`;
}

// `edit(find, work)` changes a copy of the work, in which `find(address)` gives a place. It returns the address to choose.
function change(message, edit) {
  const work = structuredClone(view.work), places = placesOf(view.turn, work.nodes);
  const before = JSON.stringify(toNested(work.nodes));
  const address = edit(wanted => places.find(place => place.address === wanted), work);
  refuseImpossible(work);
  const losesCheck = work.checked && JSON.stringify(toNested(work.nodes)) !== before;
  const name = $("by").value.trim();
  keep({...work, checked: work.checked && !losesCheck, by: signed(work.by, name), unsigned: !name}, address);
  say(message + (losesCheck ? " The turn is no longer marked as checked." : ""));
}

// The chosen node, which must be of the tree that can be edited.
function chosen({mayBeRoot = false} = {}) {
  if (view.pane !== "first") throw new Refusal("Only the first tree is edited. Press y to take this line, or o to change trees.");
  if (!view.place.parent && !mayBeRoot) throw new Refusal("Choose a node first.");
  return view.place;
}

// Puts `node` among `siblings`. If its move is there already, the two become one.
function merge(siblings, node, at = siblings.length) {
  const twin = siblings.find(each => each.move === node.move);
  if (!twin) return siblings.splice(at, 0, node);
  for (const span of node.words) addWords(twin, span);
  for (const child of node.children) merge(twin.children, child);
}

function addWords(node, span) {
  node.words = [...node.words.filter(([start, end]) => end <= span[0] || start >= span[1]), span].sort((a, b) => a[0] - b[0]);
}

function detach({node, parent}) {
  const at = parent.node.children.indexOf(node);
  parent.node.children.splice(at, 1);
  return at;
}

const chain = ([move, ...rest], words = []) => ({move, words: rest.length ? [] : words, children: rest.length ? [chain(rest, words)] : []});
const addressBelow = (place, line) => [place.address, ...line].join(" ").trim();

// The moves that `text` spells from `place` on: one, or a line with spaces between its moves. `labels` is how it was read.
function readLine(place, text) {
  const rules = rulesOf(view.turn), line = [], labels = [];
  const fitting = word => place.mark === "legal" ? (rules.read ?? readMove)(rules.moves(place.position), word) : [];
  const withoutNumbers = text.replace(/(\d),\s+(?=\d+(?![\d.-]))/g, "$1,").replace(/(^|\s)\d*[.…]+/g, " ");
  for (const word of fitting(text).length ? [text] : withoutNumbers.trim().split(/\s+/)) {
    const found = place.mark === "unverified" ? [{move: word}] : fitting(word);
    if (!found.length) throw new Refusal(`Refused: ${word || text} is not a legal move ${where(place)}.`);
    if (found.length > 1) throw new Refusal(`Refused: ${word} could be ${found.map(each => each.label).join(" or ")}.`);
    place = placeBelow(rules, {...place, below: []}, {move: found[0].move});
    line.push(found[0].move);
    labels.push(place.label);
  }
  return {line, labels: labels.join(" ")};
}

const legalLabels = place => place.mark === "legal" ? rulesOf(view.turn).moves(place.position).map(move => move.label) : [];

const howToType = () => otherCells() ? " (row,column from 0, unlike the trace)" : "";

function addBelow(parent) {
  const selected = selectedWords();
  const offered = selected && !otherCells() ? selected.text : "";  // in another notation the words would name another cell
  ask(`Add a move or a line ${where(parent)}${howToType()}`, offered, legalLabels(parent), text => {
    const {line, labels} = readLine(parent, text);
    change(`Added ${labels}.`, find => {
      merge(find(parent.address).node.children, chain(line, selected ? [selected.span] : []));
      return addressBelow(parent, line);
    });
  });
}

function changeMove() {
  const {address, label, parent} = chosen();
  ask(`Change ${label}${howToType()} to`, label, legalLabels(parent), text => {
    const {line, labels} = readLine(parent, text);
    if (line.length > 1) throw new Refusal("A node is one move.");
    change(`Changed ${label} to ${labels}.`, find => {
      const place = find(address), [move] = line;
      const words = move === place.node.move ? place.node.words : [];  // they named the old move
      merge(place.parent.node.children, {...place.node, move, words}, detach(place));
      return addressBelow(parent, line);
    });
  });
}

function deleteNode() {
  const {address, label, node} = chosen(), below = measure(node.children).size;
  change(`Deleted ${label}${below ? ` and ${count(below, "node")} below it` : ""}.`, find => {
    const place = find(address), siblings = place.parent.below, at = detach(place);
    return (siblings[at + 1] ?? siblings[at - 1] ?? place.parent).address;
  });
}

function cutNode() {
  held = {row: view.row, address: chosen().address};
  say(`Choose the new parent of ${view.place.label}, and press v.`);
}

function pasteNode() {
  const target = chosen({mayBeRoot: true});
  const source = held?.row.number === view.row.number && view.trees.first.find(place => place.address === held.address);
  if (!source) throw new Refusal("First choose the node to move, and press x.");
  if (pathTo(target).includes(source)) throw new Refusal("A node cannot go below itself.");
  change(`Moved ${source.label}.`, find => {
    detach(find(source.address));
    merge(find(target.address).node.children, find(source.address).node);
    return addressBelow(target, [source.node.move]);
  });
  held = undefined;
}

function reorder(step) {
  const {address, label} = chosen();
  change(`Moved ${label} among its siblings.`, find => {
    const place = find(address), at = detach(place);
    place.parent.node.children.splice(Math.max(0, at + step), 0, place.node);
    return address;
  });
}

function takeLine() {
  const {line, node, label} = view.place;
  if (view.pane === "first" || !line.length) throw new Refusal("Choose a node of another tree first.");
  change(`Took ${label} from the other tree.`, (find, work) => {
    merge(work.nodes, chain(line, node.words));
    return line.join(" ");
  });
}

function tieWords() {
  const {address, label} = chosen(), selected = selectedWords();
  const tie = span => change(`Tied ${label} to its words.`, find => {
    addWords(find(address).node, span);
    return address;
  });
  if (selected) return tie(selected.span);
  const search = text => light(occurrences(view.turn.record.trace ?? "", text), "Up and Down step, Enter ties. Place", "The trace does not have these words.");
  ask(`Tie ${label} to the words`, label.replace(/[+#]$/, ""), [], () => {
    if (!view.spans.length) throw new Refusal("The trace does not have these words.");
    tie(view.spans[view.at]);
  }, search);
}

function untieWords() {
  const {address, label, node} = chosen(), {at} = view;
  if (!node.words.length) throw new Refusal("No words are tied to this node.");
  change(`Untied ${label} from these words.`, find => {
    find(address).node.words.splice(at, 1);
    return address;
  });
}

function toggleChecked() {
  const {address} = view.place;
  change(view.work.checked ? "No longer marked as checked." : "Marked as checked.", (find, work) => {
    work.checked = !work.checked;
    return address;
  });
}

function revert() {
  keep(view.given, "", []);
  say("The turn is as the page came with it. Press u to undo.");
}

async function save() {
  await updateRows();
  const name = $("by").value.trim(), records = await corrections(name);
  const conflicts = STUDY.turns.filter(row => row.conflict).length, elsewhere = workedElsewhere();
  const omitted = [conflicts && `${count(conflicts, "turn")} in conflict`, elsewhere && `${count(elsewhere, "turn")} of other pages`].filter(Boolean);
  const caution = omitted.length ? ` Not saved, but still in this browser: other work on ${omitted.join(" and ")}.` : "";
  if (!records.length) throw new Refusal(`No turn has been corrected or checked here yet.${caution}`);
  if (!name) {
    return ask("Who or what made these corrections?", "", [], text => {
      storage.set(NAME_KEY, JSON.stringify($("by").value = text));
      act(save);
    });
  }
  const file = new Blob(records.map(record => `${JSON.stringify(record)}\n`), {type: "application/x-ndjson"});
  make("a", {href: URL.createObjectURL(file), download: "corrections.jsonl"}).click();
  say(`Saved ${count(records.length, "turn")} as corrections.jsonl, among your downloads.${caution}`);
}
