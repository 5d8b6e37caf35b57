// The keys, the buttons and the prompt. One table makes all three, and the list of keys.

function focusTree() {
  view.place.element.focus({preventScroll: true});
  reveal(true);
}

const focusOn = element => { $("filter-box").open = true; element.focus(); };

function switchTree() {
  const shown = PANES.filter(pane => view.trees[pane].length), pane = shown[(shown.indexOf(view.pane) + 1) % shown.length];
  if (shown.length < 2) throw new Refusal("This turn has no second tree.");
  choose(nearest(pane, view.place.address), pane);
  writeAddress(false);
}

function nextDifference() {
  const all = PANES.flatMap(pane => view.trees[pane].map(place => [place, pane]));
  const here = all.findIndex(([place]) => place === view.place) + 1;
  const found = [...all.slice(here), ...all.slice(0, here)].find(([place]) => place.element.querySelector(".alone"));
  if (!found) throw new Refusal("There is no difference to show.");
  choose(...found);
  writeAddress(false);
}

// The keys as `keyName` gives them, what they do, the action, and its button if it has one.
const KEYS = {
  "Turns": [
    ["j", "Next turn", () => stepTurn(1)],
    ["k", "Previous turn", () => stepTurn(-1)],
    ["J", `${ROWS_LISTED} turns on`, () => stepTurn(ROWS_LISTED)],
    ["K", `${ROWS_LISTED} turns back`, () => stepTurn(-ROWS_LISTED)],
    ["/", "Search the traces", () => focusOn(filters.elements.words)],
    ["f", "Go to the filters", () => focusOn(filters.elements.model)],
    ["Escape", "Go back to the tree", () => closePrompt()],
    ["?", "List the keys", () => $("keys").showModal()],
  ],
  "Nodes": [
    ["Down", "Next node", () => stepNode((place, places, n) => places[n + 1])],
    ["Up", "Previous node", () => stepNode((place, places, n) => places[n - 1])],
    ["Right", "First reply", () => stepNode(place => place.below[0])],
    ["Left", "Parent", () => stepNode(place => place.parent)],
    ["Home", "The root", () => stepNode((place, places) => places[0])],
    ["End", "The last node", () => stepNode((place, places) => places.at(-1))],
    ["n", "Next words of the node; at the root, next hit of the search", () => stepWords(1)],
    ["N", "Previous words", () => stepWords(-1)],
    ["w", "Go to the trace, to scroll it", () => $("trace").focus()],
    ["o", "Go to the other tree", switchTree],
    ["d", "Next difference between the trees", nextDifference],
  ],
  "Corrections": [
    ["a", "Add a reply, or a line, below the node", () => addBelow(chosen({mayBeRoot: true})), "Add reply"],
    ["A", "Add a candidate, or a line from the root", () => addBelow(view.trees.first[0]), "Add candidate"],
    ["e", "Change the node's move", changeMove, "Change"],
    ["Delete Backspace", "Delete the node and all below it", deleteNode, "Delete"],
    ["x", "Cut the node, to move it", cutNode, "Cut"],
    ["v", "Put the cut node below this one", pasteNode, "Paste"],
    ["[", "Move the node up among its siblings", () => reorder(-1), "Earlier"],
    ["]", "Move the node down among its siblings", () => reorder(1), "Later"],
    ["t", "Tie the node to the selected words, or search for them", tieWords, "Tie"],
    ["T", "Untie the words in view", untieWords, "Untie"],
    ["y", "Take the line from another tree", takeLine, "Take"],
    ["u Ctrl+z", "Undo", () => retrace("undo", "redo"), "Undo"],
    ["U Ctrl+Z", "Redo", () => retrace("redo", "undo"), "Redo"],
    ["R", "Drop this browser's changes to the turn", revert, "Revert"],
    ["m", "In a conflict, use the other work", () => decide(true)],
    ["M", "In a conflict, keep this tree", () => decide(false)],
    ["c", "Mark the turn as checked, or not", toggleChecked, "Checked"],
    ["s Ctrl+s", "Save the corrections as a file", save, "Save"],
  ],
};
const ACTIONS = new Map(Object.values(KEYS).flat().flatMap(([keys, , action]) => keys.split(" ").map(key => [key, action])));
// A double click or a held key does these once. A second Delete would take the next node, which nobody chose.
const ONCE = new Set(["Delete", "Backspace", "T", "R", "m", "M", "c", "v", "y", "s", "Ctrl+s"]);
const LIST_STEPS = {Down: 1, Up: -1, PageDown: ROWS_LISTED, PageUp: -ROWS_LISTED, End: Infinity, Home: -Infinity};
const keyName = event => (event.altKey ? "Alt+" : "") + (event.ctrlKey || event.metaKey ? "Ctrl+" : "") + event.key.replace("Arrow", "");

// Unpacking a turn takes a moment. Actions wait for each other, so that quick keys never reach the wrong turn.
let queue = Promise.resolve();
function act(action) {
  queue = queue.then(() => action()).catch(error => {
    say(error.message);
    if (!(error instanceof Refusal)) console.error(error);
  });
}

// Asks for a line of text. `accept` may throw a Refusal, which leaves the prompt open. `preview` follows the typing.
function ask(question, text, choices, accept, preview) {
  const answer = $("answer"), {place} = view;
  $("question").textContent = question;
  $("choices").replaceChildren(...choices.map(choice => new Option(choice)));
  $("prompt").hidden = false;
  $("prompt").onsubmit = event => {
    event.preventDefault();
    const given = answer.value.trim();
    act(() => {
      if ($("prompt").hidden || view.place !== place) return;  // an action that was waiting has closed it
      if (given) accept(given);
      closePrompt();
    });
  };
  answer.oninput = () => preview?.(answer.value);
  answer.onkeydown = event => {
    const step = {Down: 1, Up: -1}[keyName(event)];
    if (!preview || !step) return;
    event.preventDefault();
    stepWords(step);
  };
  answer.value = text;
  answer.focus();
  answer.select();
  preview?.(text);
}

function closePrompt() {
  $("prompt").hidden = true;
  focusTree();
}

function actionFor(event) {
  const key = keyName(event), {target} = event;
  if ($("keys").open) return;
  if (target === $("by") && key === "Enter") return focusTree;
  if (target.matches("input, select")) return key === "Escape" ? closePrompt : undefined;
  if (target === $("turns") && key in LIST_STEPS) return () => stepTurn(LIST_STEPS[key]);
  if (target === $("turns") && key === "Enter") return focusTree;
  if (target === $("trace") && key in LIST_STEPS) return;  // these scroll it
  return ACTIONS.get(key);
}

function drawKeys() {
  for (const [group, entries] of Object.entries(KEYS)) {
    const rows = entries.flatMap(([keys, meaning]) => [make("dt", {}, keys.split(" ").map(key => make("kbd", {}, key))), make("dd", {}, meaning)]);
    $("key-list").append(make("section", {}, make("h2", {}, group), make("dl", {}, rows)));
    for (const [keys, meaning, , name] of entries.filter(entry => entry[3])) {
      const [key] = keys.split(" ");
      $("tools").append(make("button", {type: "button", title: meaning, "data-key": key}, name, key !== name && make("kbd", {"aria-hidden": true}, key)));
    }
  }
}
