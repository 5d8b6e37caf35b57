// Listens to the user, and shows what the address names.

const TYPING_PAUSE = 200;  // milliseconds before the list follows a filter

addEventListener("keydown", event => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  act(action);
});

addEventListener("click", ({target}) => {
  const {key, turn, node, wordsOf} = target.closest("[data-key], [data-turn], [data-node], [data-words-of]")?.dataset ?? {};
  if (key) act(ACTIONS.get(key));
  if (turn) act(() => openTurn(STUDY.turns.find(row => row.name === turn)));
  if (node === undefined && (!wordsOf || selectedWords())) return;
  const pane = target.closest('[role="tree"]')?.id ?? view.pane, place = nearest(pane, node ?? wordsOf);
  const scrolled = $("trace").scrollTop;
  if (place === view.place && !wordsOf) return stepWords(1);
  choose(place, pane);
  if (wordsOf) $("trace").scrollTop = scrolled;
  writeAddress(true);
});

// A press on a button leaves the focus and the selected words where they are.
$("tools").addEventListener("mousedown", event => event.preventDefault());

async function applyFilters() {
  if (!await findTurns()) return;
  act(async () => {
    const [first] = finder.rows;
    if (first && first.number !== view.row.number) return openTurn(first);
    showWork(view.place.address, view.pane);
    writeAddress(false);
  });
}

let pause;
filters.addEventListener("input", ({target}) => {
  if (target.name === "sort") filters.elements.descending.checked = !["", "model", "game"].includes(target.value);
  clearTimeout(pause);
  pause = setTimeout(applyFilters, target.matches("select, [type=checkbox]") ? 0 : TYPING_PAUSE);
});
filters.addEventListener("reset", () => setTimeout(applyFilters));
filters.addEventListener("keydown", event => {
  if (event.key !== "Enter" || !event.target.matches("input")) return;
  event.preventDefault();
  clearTimeout(pause);
  applyFilters();
  focusTree();
});

$("by").value = storage.get("by") ?? "";
$("by").addEventListener("input", () => storage.set("by", $("by").value));
addEventListener("popstate", () => act(readAddress));
addEventListener("storage", () => act(() => {  // another tab has changed something
  storage.read();
  showWork(view.place.address, view.pane);
}));
addEventListener("beforeunload", event => {
  if (storage.failed && steps.undo.length) event.preventDefault();
});

$("filter-box").open = !matchMedia("(max-width: 1000px)").matches;
fillFilters();
drawKeys();
act(async () => {
  await readAddress();
  view.place.element.focus({preventScroll: true});
  performance.mark("shown");
});
