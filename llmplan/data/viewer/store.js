// The turns of the page, and the user's work on them.
//
// STUDY.turns is a short row for each turn. The rest of a turn is gzipped in an element of its own, and unpacked when it is needed.
//
// The work on a turn is {nodes, checked, by, unsigned, original, extractor}. It belongs to the tree that it was made on, so the
// browser's storage has an entry for each turn and tree: "llmplan-2:FINGERPRINT:BASE" holds {work, seen}.
// Work that was made on another tree of the turn is a rival. It is shown, and never applied, until the user decides.
// `seen` has the signatures of the rivals that need no decision any more.
// Pages of version 0.1 wrote bare work to "llmplan-1:FINGERPRINT". That is read, and left as it is for those pages.

const $ = id => document.getElementById(id);
const STUDY = JSON.parse($("study").textContent);
STUDY.turns.forEach((row, number) => { row.number = number; });

async function unpack(row) {
  const id = `turn-${row.number}`;
  // A large page is in use while the browser still reads it. An element is whole once another follows it.
  while (!$(id)?.nextSibling && document.readyState === "loading") await new Promise(resolve => setTimeout(resolve, 10));
  if (!$(id)?.nextSibling) throw new Error("This page is cut off before that turn: copy it or write it again.");
  const bytes = Uint8Array.fromBase64?.($(id).textContent) ?? Uint8Array.from(atob($(id).textContent), c => c.charCodeAt(0));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

// Nothing is cached, since another tab may write at any time. A missing text is null.
const storage = {
  unstored: new Map(),  // what the browser refused to store
  failed: false,
  attempt(action) {
    try {
      return action();
    } catch {
      this.failed = true;
    }
  },
  keys() {
    const keys = new Set([...this.attempt(() => Object.keys(localStorage)) ?? [], ...this.unstored.keys()]);
    return [...keys].filter(key => /^llmplan-[12]:/.test(key) && key !== NAME_KEY).sort();
  },
  get(key) {
    if (this.unstored.has(key)) return this.unstored.get(key);
    return this.attempt(() => localStorage.getItem(key)) ?? null;
  },
  set(key, text) {
    this.unstored.set(key, text);
    this.attempt(() => {
      if (text === null) localStorage.removeItem(key);
      else localStorage.setItem(key, text);
      this.unstored.delete(key);
    });
  },
};
const NAME_KEY = "llmplan-1:by";
const keyOf = row => `llmplan-2:${row.fingerprint}:${row.base}`;
const fingerprintIn = key => key.split(":")[1];

function entryAt(key) {
  const value = JSON.parse(storage.get(key));
  if (key.startsWith("llmplan-1:")) return {key, work: value, seen: [], isOld: true};
  return {key, seen: [], ...value};
}

function tiedNodes(nested, ties) {
  const nodes = fromNested(nested), spans = new Map(ties.map(tie => [lineKey(tie.line), tie.spans]));
  for (const [line, node] of linesOf(nodes)) node.words = spans.get(lineKey(line)) ?? [];
  return nodes;
}

// A number that tells one state of the work from another. The modulus is a prime that keeps each product exact.
const signature = ({nodes, checked}) =>
  [...JSON.stringify([nodes, checked])].reduce((sum, letter) => (sum * 251 + letter.codePointAt(0)) % (2 ** 45 - 55), 0);

// A fresh copy of what the page came with (`given`), the `work` as it stands, and its first undecided `rival`.
function stateOf(row, turn, keys = storage.keys()) {
  const {tree = [], extractor, checked = false, correction} = turn.record;
  const origin = correction ?? {original: tree, extractor}, cameWorked = checked || Boolean(correction);
  const given = {nodes: tiedNodes(tree, turn.words), checked, by: origin.by, original: origin.original, extractor: origin.extractor};
  const entries = keys.filter(key => key.includes(row.fingerprint)).map(entryAt), works = entries.filter(entry => entry.work);
  // An old entry names only its original, so it cannot be told from work on somebody's correction of that.
  const fits = ({work}) => !cameWorked && JSON.stringify([work.original, work.extractor]) === JSON.stringify([tree, extractor]);
  const own = entries.find(entry => entry.key === keyOf(row)) ?? works.find(entry => entry.isOld && fits(entry));
  const work = own?.work ?? structuredClone(given), first = signature(given), last = signature(work);
  // If the page was made from work that this browser saved, what that work had replaced is no rival either.
  const saved = works.filter(entry => signature(entry.work) === first);
  const seen = new Set([first, ...own?.seen ?? [], ...saved.flatMap(entry => entry.seen)]);
  if (own?.isOld) seen.add(last);
  const rival = works.map(entry => entry.work).find(other => ![last, ...seen].includes(signature(other)));
  return {given, work, rival, seen: [...seen], cameWorked, isEdited: last !== first, stored: storage.get(keyOf(row))};
}

const isChanged = work => JSON.stringify(toNested(work.nodes)) !== JSON.stringify(work.original);

// The tree to set beside the user's: that of the second set, or else the original once it has been changed.
function secondTree(turn, work) {
  if (turn.other) return {name: turn.other.extractor ?? "second set", nodes: tiedNodes(turn.other.tree, turn.other.words)};
  if (isChanged(work)) return {name: `${work.extractor ?? "as given"}, before correction`, nodes: fromNested(work.original)};
}

// Brings the row up to date with the work, for the list and its filters.
function updateRow(row, turn, {work, rival, cameWorked, isEdited}) {
  Object.assign(row, measure(work.nodes, secondTree(turn, work)?.nodes));
  Object.assign(row, {checked: work.checked, changed: isChanged(work), worked: cameWorked || isEdited, conflict: Boolean(rival), updated: true});
}

// Updates the rows that have or had an entry in the storage; with a `key`, only that entry's.
async function updateRows(key) {
  const keys = storage.keys(), stored = new Set(keys.map(fingerprintIn));
  const rows = STUDY.turns.filter(row => key ? key.includes(row.fingerprint) : row.updated || stored.has(row.fingerprint));
  await Promise.allSettled(rows.map(async row => {  // a turn that fails here says why when it is opened
    const turn = await unpack(row);
    updateRow(row, turn, stateOf(row, turn, keys));
  }));
}

// How many turns that this page does not show have work in this browser.
function workedElsewhere() {
  const here = new Set(STUDY.turns.map(row => row.fingerprint));
  return new Set(storage.keys().filter(key => !here.has(fingerprintIn(key)) && entryAt(key).work).map(fingerprintIn)).size;
}

// A name joins those who worked on the tree before, and takes nobody's place.
const signed = (by, name) => [...new Set(`${by ?? ""}; ${name}`.split("; "))].filter(Boolean).join("; ");

// The records of the file of corrections, with those that the page keeps but does not show.
// `name` signs the work that was done before a name was given.
async function corrections(name) {
  const records = [], keys = storage.keys();
  for (const row of STUDY.turns.filter(row => row.worked)) {
    const turn = await unpack(row), {work, isEdited} = stateOf(row, turn, keys);
    const words = [...linesOf(work.nodes)].filter(([, node]) => node.words.length).map(([line, node]) => ({line, spans: node.words}));
    const by = work.unsigned || !work.by ? signed(work.by, name) : work.by;
    records.push({...turn.record, ...isEdited && {
      tree: toNested(work.nodes),
      extractor: isChanged(work) ? "corrected" : work.extractor,
      checked: work.checked,
      correction: {by, original: work.original, extractor: work.extractor, words},
    }});
  }
  return [...records, ...STUDY.kept];
}
