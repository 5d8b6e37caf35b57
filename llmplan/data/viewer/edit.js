// Correcting a tree. Every change goes through `change`, which refuses an illegal move and remembers the step for undo.

class Refusal extends Error {}
const steps = {undo: [], redo: []};  // each is {row, work, address}: what to go back to
let held;  // the node that was cut: {row, address}

function keep(work, address) {
  storage.set(view.row.fingerprint, work);
  showWork(address);
  writeAddress(false);
}

function remember(kind) {
  steps[kind].push({row: view.row, work: storage.get(view.row.fingerprint), address: view.place.address});
}

async function retrace(from, to) {
  const step = steps[from].pop();
  if (!step) throw new Refusal(`There is nothing to ${from}.`);
  if (step.row.number !== view.row.number) await openTurn(step.row);
  remember(to);
  keep(step.work, step.address);
  say(from === "undo" ? "Undone." : "Redone.");
}

function refuseImpossible(work) {
  const inherited = lineKeys(fromNested(work.original)), places = placesOf(view.turn, work.nodes);
  const bad = places.find(place => isImpossible(place) && !inherited.has(lineKey(place.line)));
  if (bad) throw new Refusal(`Refused: ${bad.label} would not be legal ${where(bad.parent)}. The tree is unchanged.`);
  if (measure(work.nodes).depth > STUDY.max_depth) throw new Refusal(`A tree may be at most ${STUDY.max_depth} plies deep.`);
}

function where(place) {
  const after = place.parent ? `after ${pathTo(place).map(step => step.label).join(" ")}` : "in this position";
  return `for ${sideAt(view.turn, place.line.length + 1)} ${after}`;
}

// `edit(find, work)` changes a copy of the work, in which `find(address)` gives a place. It returns the address to choose.
function change(message, edit) {
  const work = workOn(view.row, view.turn), places = placesOf(view.turn, work.nodes);
  const before = JSON.stringify(toNested(work.nodes));
  const address = edit(wanted => places.find(place => place.address === wanted), work);
  refuseImpossible(work);
  const losesCheck = work.checked && JSON.stringify(toNested(work.nodes)) !== before;
  remember("undo");
  steps.redo = [];
  const measures = measure(work.nodes, secondTree(view.turn, work)?.nodes);
  keep({...work, checked: work.checked && !losesCheck, by: $("by").value.trim(), measures}, address);
  say(message + (losesCheck ? " The turn is no longer marked as checked." : ""));
}

// The chosen node, which must be of the tree that can be edited.
function chosen({mayBeRoot = false} = {}) {
  if (view.pane === "second") throw new Refusal("The second tree is not edited. Press y to take this line, or o to go to the first tree.");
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

// The moves that `text` spells from `place` on: one, or a line with spaces between its moves.
function readLine(place, text) {
  const rules = rulesOf(view.turn), line = [];
  const isOne = place.mark === "legal" && findMove(rules.moves(place.position), text);
  for (const word of isOne ? [text] : text.replace(/,\s+(?=\d)/g, ",").replace(/(^|\s)\d*\.+/g, " ").trim().split(/\s+/)) {
    const move = place.mark === "unverified" ? word : place.mark === "legal" && findMove(rules.moves(place.position), word)?.move;
    if (!move) throw new Refusal(`Refused: ${word} is not a legal move ${where(place)}.`);
    line.push(move);
    place = placeBelow(rules, {...place, below: []}, {move});
  }
  return line;
}

const legalLabels = place => place.mark === "legal" ? rulesOf(view.turn).moves(place.position).map(move => move.label) : [];

const howToType = () => otherCells() ? " (row,column from 0, unlike the trace)" : "";

function addBelow(parent) {
  const selected = selectedWords();
  const offered = selected && !otherCells() ? selected.text : "";  // in another notation the words would name another cell
  ask(`Add a move or a line ${where(parent)}${howToType()}`, offered, legalLabels(parent), text => {
    const line = readLine(parent, text);
    change(`Added ${text}.`, find => {
      merge(find(parent.address).node.children, chain(line, selected ? [selected.span] : []));
      return addressBelow(parent, line);
    });
  });
}

function changeMove() {
  const {address, label, parent} = chosen();
  ask(`Change ${label}${howToType()} to`, label, legalLabels(parent), text => {
    const line = readLine(parent, text);
    if (line.length > 1) throw new Refusal("A node is one move.");
    change(`Changed ${label} to ${text}.`, find => {
      const place = find(address);
      merge(place.parent.node.children, {...place.node, move: line[0]}, detach(place));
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
  if (view.pane !== "second" || !line.length) throw new Refusal("Choose a node of the second tree first.");
  change(`Took ${label} from the second tree.`, (find, work) => {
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
  remember("undo");
  keep(undefined, "");
  say("The turn is as the page came with it. Press u to undo.");
}

async function save() {
  const rows = workedRows(), name = $("by").value.trim();
  if (!rows.length) throw new Refusal("No turn has been corrected or checked yet.");
  if (!name) {
    return ask("Who or what made these corrections?", "", [], text => {
      storage.set("by", $("by").value = text);
      act(save);
    });
  }
  make("a", {href: URL.createObjectURL(await correctionsFile(name)), download: "corrections.jsonl"}).click();
  say(`Saved ${count(rows.length, "turn")} as corrections.jsonl, among your downloads.`);
}
