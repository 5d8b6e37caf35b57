// The turns of the page, and the user's work on them.
//
// STUDY.turns is a short row for each turn. The rest of a turn is gzipped in an element of its own, and unpacked when it is needed.
// Work is kept in the browser's storage under the turn's fingerprint, so it outlives a reload and a new page of the same turns.

const $ = id => document.getElementById(id);
const STUDY = JSON.parse($("study").textContent);
STUDY.turns.forEach((row, number) => { row.number = number; });
const PREFIX = "llmplan-1:";

async function unpack(row) {
  const id = `turn-${row.number}`;
  // A large page is in use while the browser still reads it. An element is whole once another follows it.
  while (!$(id)?.nextSibling && document.readyState === "loading") await new Promise(resolve => setTimeout(resolve, 10));
  if (!$(id)?.nextSibling) throw new Error("This page is cut off before that turn: copy it or write it again.");
  const bytes = Uint8Array.fromBase64?.($(id).textContent) ?? Uint8Array.from(atob($(id).textContent), c => c.charCodeAt(0));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

const storage = {
  items: new Map(),
  failed: false,
  read() {
    try {
      const keys = Object.keys(localStorage).filter(key => key.startsWith(PREFIX));
      if (!this.failed) this.items = new Map(keys.map(key => [key.slice(PREFIX.length), JSON.parse(localStorage[key])]));
    } catch {
      this.failed = true;
    }
  },
  get(name) {
    return this.items.get(name);
  },
  set(name, value) {
    this.items.set(name, value);
    try {
      if (value === undefined) localStorage.removeItem(PREFIX + name);
      else localStorage.setItem(PREFIX + name, JSON.stringify(value));
    } catch {
      this.failed = true;
    }
  },
};
storage.read();

function tiedNodes(nested, ties) {
  const nodes = fromNested(nested), spans = new Map(ties.map(tie => [lineKey(tie.line), tie.spans]));
  for (const [line, node] of linesOf(nodes)) node.words = spans.get(lineKey(line)) ?? [];
  return nodes;
}

// A copy of the work on a turn: what this browser holds, or else what the page came with.
function workOn(row, turn) {
  const {tree = [], extractor, checked = false, correction} = turn.record;
  const origin = correction ?? {original: tree, extractor};
  const given = {nodes: tiedNodes(tree, turn.words), checked, by: origin.by, original: origin.original, extractor: origin.extractor};
  return structuredClone(storage.get(row.fingerprint) ?? given);
}

const isChanged = work => JSON.stringify(toNested(work.nodes)) !== JSON.stringify(work.original);

// The tree to set beside the user's: that of the second set, or else the original once it has been changed.
function secondTree(turn, work) {
  if (turn.other) return {name: turn.other.extractor ?? "second set", nodes: tiedNodes(turn.other.tree, turn.other.words)};
  if (isChanged(work)) return {name: `${work.extractor ?? "as given"}, before correction`, nodes: fromNested(work.original)};
}

// A row as the list shows it, with the user's work.
function summary(row) {
  const work = storage.get(row.fingerprint);
  return work ? {...row, ...work.measures, checked: work.checked, changed: isChanged(work)} : row;
}

const workedRows = () => STUDY.turns.filter(row => row.worked || storage.get(row.fingerprint));

// The corrections as JSON Lines. `name` signs the work that was done before a name was given.
async function correctionsFile(name) {
  const lines = [];
  for (const row of workedRows()) {
    const turn = await unpack(row), work = workOn(row, turn);
    const words = [...linesOf(work.nodes)].filter(([, node]) => node.words.length).map(([line, node]) => ({line, spans: node.words}));
    lines.push(JSON.stringify({
      ...turn.record,
      tree: toNested(work.nodes),
      extractor: isChanged(work) ? "corrected" : work.extractor,
      checked: work.checked,
      correction: {by: work.by || name, original: work.original, extractor: work.extractor, words},
    }) + "\n");
  }
  return new Blob(lines, {type: "application/x-ndjson"});
}
