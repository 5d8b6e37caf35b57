// Drawing the board, the trees and the trace. A model's text only ever becomes a text node.

const SQUARE = 34, MARGIN = 20, MOVES_NAMED = 6;
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function make(tag, attributes = {}, ...children) {
  const isShape = ["svg", "rect", "circle", "text"].includes(tag);
  const element = isShape ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

const sideAt = (turn, depth) => (depth % 2 === 1) === (turn.record.player === "W") ? "White" : "Black";
const pathTo = place => place.parent ? [...pathTo(place.parent), place] : [];
const lineText = place => (place.line.length > MOVES_NAMED ? "… " : "") + pathTo(place).slice(-MOVES_NAMED).map(step => step.label).join(" ");

// The position at the end of a line, or as far along it as is known. Each move's number stands where it ends.
function drawBoard(turn, place) {
  let known = place;
  while (!known.position) known = known.parent;
  const rows = rulesOf(turn).rows(known.position).map(row => [...row]), {row_names, column_names, chequered} = turn.frame;
  const corner = ([row, column]) => [MARGIN + SQUARE * column, MARGIN + SQUARE * row], half = SQUARE / 2;
  const shapes = [
    ...column_names.map((name, n) => make("text", {x: MARGIN + SQUARE * n + half, y: 10}, name)),
    ...row_names.map((name, n) => make("text", {x: 9, y: MARGIN + SQUARE * n + half}, name)),
  ];
  rows.forEach((pieces, row) => pieces.forEach((piece, column) => {
    const [x, y] = corner([row, column]), shade = chequered && (row + column) % 2 === 0 ? "light" : "dark";
    shapes.push(make("rect", {x, y, width: SQUARE, height: SQUARE, class: shade}));
    if ("WB".includes(piece)) shapes.push(make("circle", {cx: x + half, cy: y + half, r: half - 4, class: piece}));
    else if (piece !== ".") shapes.push(make("text", {x: x + half, y: y + half, class: "piece"}, piece));
  }));
  for (const [x, y] of place.cells.map(corner)) shapes.push(make("rect", {x, y, width: SQUARE, height: SQUARE, class: "last"}));
  for (const {cells, line} of pathTo(place).filter(step => step.cells.length)) {
    const [x, y] = corner(cells.at(-1));
    shapes.push(make("circle", {cx: x + 7, cy: y + 7, r: 7, class: "badge"}), make("text", {x: x + 7, y: y + 7, class: "ply"}, `${line.length}`));
  }
  const width = MARGIN + SQUARE * Math.max(...rows.map(row => row.length)) + 2, height = MARGIN + SQUARE * rows.length + 2;
  const after = known.parent ? `After ${lineText(known)}: ` : "";
  const caption = after + (known.mark === "legal" ? `${sideAt(turn, known.line.length + 1)} to move` : "the game is over");
  $("board").replaceChildren(make("svg", {viewBox: `0 0 ${width} ${height}`, width, role: "img", "aria-label": caption}, shapes));
  $("caption").textContent = caption;
}

// `others` holds the lines of the tree beside this one, if there is such a tree.
function drawTree(element, turn, places, others) {
  element.replaceChildren();
  for (const place of places) {
    const depth = place.line.length, side = sideAt(turn, depth);
    const isAlone = depth > 0 && others && !others.has(lineKey(place.line));
    const notes = [
      depth === 1 && place.node.move === turn.record.move && "played",
      place.mark !== "legal" && place.mark,
      isAlone && "≠ only here",
    ].filter(Boolean);
    place.element = make(
      "div",
      {role: "treeitem", "aria-level": depth + 1, "aria-selected": false, tabindex: -1, "data-node": place.address},
      depth > 0 && make("span", {role: "img", "aria-label": side}, side === "White" ? "○ " : "● "),
      make("span", {class: isImpossible(place) ? "move impossible" : "move"}, place.label),
      notes.length > 0 && make("span", {class: isAlone ? "note alone" : "note"}, ` ${notes.join(", ")}`),
    );
    place.element.style.setProperty("--depth", depth);
    element.append(place.element);
  }
}

// Places in a trace count characters, as Python does. JavaScript counts an emoji as two.
const lengthOf = text => /[\ud800-\udfff]/.test(text) ? [...text].length : text.length;

// Where `words` stand in `text`. With `whole`, not inside a longer word.
function occurrences(text, words, whole = false) {
  if (!words) return [];
  const escaped = words.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replaceAll(",", ", ?");
  const pattern = whole ? new RegExp(`(?<!\\w)${escaped}(?!\\w)`, "gu") : new RegExp(escaped, "giu");
  let done = 0, start = 0;
  return Array.from(text.matchAll(pattern), match => {
    start += lengthOf(text.slice(done, match.index));
    done = match.index;
    return [start, start + lengthOf(match[0])];
  });
}

// `marks` are {span, kind}, and may overlap. One of the kind "tied" also has the address of its node.
function drawTrace(turn, marks) {
  const letters = turn.letters ??= [...turn.record.trace ?? ""], pieces = [];
  const edges = [...new Set([0, letters.length, ...marks.flatMap(mark => mark.span)])].sort((a, b) => a - b);
  const waiting = marks.toSorted((a, b) => b.span[0] - a.span[0]);
  let open = [];
  edges.slice(0, -1).forEach((start, n) => {
    while (waiting.at(-1)?.span[0] === start) open.push(waiting.pop());
    open = open.filter(mark => mark.span[1] > start);
    const text = letters.slice(start, edges[n + 1]).join(""), tied = open.find(mark => mark.kind === "tied");
    const attributes = {class: open.map(mark => mark.kind).join(" "), ...tied && {"data-words-of": tied.address}};
    pieces.push(open.length ? make("span", attributes, text) : text);
  });
  $("trace").replaceChildren(make("div", {}, pieces));
}

// The words of the trace that the user has selected, if any.
function selectedWords() {
  const selection = getSelection(), range = selection.rangeCount && selection.getRangeAt(0);
  if (!range || !$("trace").contains(range.commonAncestorContainer) || !range.toString().trim()) return;
  const before = new Range();
  before.setStart($("trace"), 0);
  before.setEnd(range.startContainer, range.startOffset);
  const start = lengthOf(before.toString());
  return {text: range.toString().trim(), span: [start, start + lengthOf(range.toString())]};
}
