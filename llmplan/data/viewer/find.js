// Finding turns: the filters, the order, the search of the traces, and the list.

const ROWS_LISTED = 50, TRACES_AT_ONCE = 32;
const filters = $("filters");
const finder = {
  rows: STUDY.turns,  // those that pass the filters, in order
  words: "",
  hits: new Map(),  // how often each turn that was searched has those words
  runs: 0,
};

const STATES = {
  checked: row => row.checked,
  unchecked: row => !row.checked,
  corrected: row => row.changed,
  disagree: row => row.differences > 0,
  conflict: row => row.conflict,
};
const ORDERS = {
  model: row => row.model,
  game: row => `${row.rules} ${row.game}`,
  depth: row => row.depth,
  breadth: row => row.breadth,
  size: row => row.size,
  length: row => row.length,
  words: row => finder.hits.get(row.number) ?? 0,
  differences: row => row.differences,
};

function fillFilters() {
  const names = field => [...new Set(STUDY.turns.map(row => row[field]))].filter(Boolean).sort();
  for (const name of names("model")) filters.elements.model.add(new Option(name, name));
  for (const [label, field] of [["Rules", "rules"], ["Match", "game"]]) {
    filters.elements.game.append(make("optgroup", {label}, names(field).map(name => new Option(name, name))));
  }
}

const chosenFilters = () => Object.fromEntries([...new FormData(filters)].filter(([, value]) => value !== ""));

function passes(row, {model, game, state, name = "", ...bounds}) {
  const within = field => row[field] >= (bounds[`min_${field}`] ?? 0) && row[field] <= (bounds[`max_${field}`] ?? Infinity);
  return (!model || row.model === model)
    && (!game || row.game === game || row.rules === game)
    && (!state || STATES[state](row))
    && row.name.toLowerCase().includes(name.trim().toLowerCase())
    && within("depth") && within("breadth");
}

// Brings `finder.rows` up to date. Gives false if a later call took over meanwhile.
async function findTurns() {
  const chosen = chosenFilters(), words = chosen.words?.trim() ?? "", run = ++finder.runs;
  let rows = STUDY.turns.filter(row => passes(row, chosen));
  if (words !== finder.words) Object.assign(finder, {words, hits: new Map()});
  const {hits} = finder, unread = words ? rows.filter(row => !hits.has(row.number)) : [];
  for (let done = 0; done < unread.length; done += TRACES_AT_ONCE) {
    $("found").textContent = `Searching: ${done.toLocaleString("en")} of ${count(unread.length, "trace")}`;
    await Promise.all(unread.slice(done, done + TRACES_AT_ONCE).map(async row => {
      hits.set(row.number, occurrences((await unpack(row)).record.trace ?? "", words).length);
    }));
    if (run !== finder.runs) return false;
  }
  if (words) rows = rows.filter(row => hits.get(row.number));
  const value = ORDERS[chosen.sort] ?? (row => row.number), sign = chosen.descending ? -1 : 1;
  finder.rows = rows.sort((a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b))));
  return true;
}

// Only the stretch of the list that holds the current turn is drawn.
function drawList(current) {
  const place = finder.rows.findIndex(row => row.number === current?.number);
  const first = Math.max(place, 0) - Math.max(place, 0) % ROWS_LISTED;
  const shown = finder.rows.slice(first, first + ROWS_LISTED);
  $("turns").replaceChildren(...shown.map((row, n) => {
    const facts = [
      row.model,
      `depth ${row.depth}, breadth ${row.breadth}`,
      row.differences > 0 && count(row.differences, "difference"),
      finder.hits.has(row.number) && count(finder.hits.get(row.number), "hit"),
    ];
    return make(
      "div",
      {role: "option", id: `row-${row.number}`, "aria-selected": first + n === place, "data-turn": row.name},
      make("div", {class: "name"}, row.conflict && "⚠ ", row.checked && "✓ ", row.changed && "✎ ", row.name),
      make("div", {class: "note"}, facts.filter(Boolean).join("; ")),
    );
  }));
  $("turns").setAttribute("aria-activedescendant", place < 0 ? "" : `row-${current.number}`);
  scrollWithin($("turns"), $("turns").querySelector('[aria-selected="true"]'));
  $("found").textContent = `${finder.rows.length.toLocaleString("en")} of ${count(STUDY.turns.length, "turn")}`;
  const conflicts = STUDY.turns.filter(row => row.conflict).length;
  $("progress").textContent = `${count(STUDY.turns.filter(row => row.worked).length, "turn")} worked on${conflicts ? `; ⚠ ${conflicts} in conflict` : ""}`;
  $("stretch").textContent = shown.length ? `${first + 1} to ${first + shown.length}` : "No turn passes";
}

// Brings `element` into view in `pane`, and leaves the page itself where it is.
function scrollWithin(pane, element) {
  if (!element) return;
  const inner = element.getBoundingClientRect(), outer = pane.getBoundingClientRect();
  if (inner.top < outer.top || inner.bottom > outer.bottom) pane.scrollTop += inner.top - outer.top - outer.height / 3;
  if (inner.left < outer.left || inner.right > outer.right) pane.scrollLeft += inner.left - outer.left - outer.width / 3;
}
