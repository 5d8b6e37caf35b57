// Listens to the user, and shows what the address names.

const TYPING_PAUSE = 200;  // milliseconds before the list follows a filter

addEventListener("keydown", event => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || !ONCE.has(keyName(event))) act(action);
});

addEventListener("click", ({target, detail: clicks}) => {
  const {key, turn, node, wordsOf} = target.closest("[data-key], [data-turn], [data-node], [data-words-of]")?.dataset ?? {};
  if (key && (clicks < 2 || !ONCE.has(key))) act(ACTIONS.get(key));
  if (turn) act(() => openTurn(STUDY.turns.find(row => row.name === turn)));
  if (node === undefined && (!wordsOf || selectedWords())) return;
  const pane = target.closest('[role="tree"]')?.id ?? view.pane, place = nearest(pane, node ?? wordsOf);
  const scrolled = $("trace").scrollTop, {scrollY} = window;
  if (place === view.place && !wordsOf) return stepWords(1);
  choose(place, pane);
  if (wordsOf) {  // the words that were clicked stay under the pointer
    $("trace").scrollTop = scrolled;
    scrollTo(0, scrollY);
  }
  writeAddress(true);
});

// A press on a button leaves the focus and the selected words where they are. Only the name gives up the keyboard.
$("tools").addEventListener("mousedown", event => {
  event.preventDefault();
  $("by").blur();
});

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
  if (event.key !== "Enter" || !event.target.matches("input, select")) return;
  event.preventDefault();
  clearTimeout(pause);
  applyFilters();
  focusTree();
});

// Another tab has changed the entry at `key`, or without a key perhaps any.
async function catchUp(key) {
  await updateRows(key);
  if (!key || key.includes(view.row.fingerprint)) showWork(view.place.address, view.pane);
  else drawList(view.row);
}

$("by").value = JSON.parse(storage.get(NAME_KEY)) ?? "";
$("by").addEventListener("input", () => storage.set(NAME_KEY, JSON.stringify($("by").value)));
addEventListener("popstate", () => act(readAddress));
addEventListener("storage", ({key}) => act(() => catchUp(key)));
addEventListener("pageshow", ({persisted}) => persisted && act(catchUp));  // a page that Back revives has heard of nothing
// A prompt or a long status takes room from the trees. The page follows only if the footer has come to cover the chosen node.
new ResizeObserver(() => view.place && reveal(Boolean(view.place.parent) && view.place.element.getBoundingClientRect().top > 0)).observe($("footer"));
addEventListener("beforeunload", event => {
  if (storage.failed && steps.undo.length) event.preventDefault();
});

$("filter-box").open = !matchMedia("(max-width: 1000px)").matches;
fillFilters();
drawKeys();
act(async () => {
  await updateRows();
  await readAddress();
  view.place.element.focus({preventScroll: true});
  performance.mark("shown");
});
