// Trees, and what the rules of the game say about their nodes. A node is {move, words, children}.
//
// The rules of a game are an object with:
//   start(turn)            the position at the root
//   moves(position)        the legal moves, each {move, label, cells}
//   play(position, move)   the position after one of those; undefined if the page cannot know it
//   mark(position)         for the move that led there: "legal", "win", "draw" or "loss"
//   rows(position)         the diagram
//   read(moves, text)      those of the legal moves that typed text may mean; optional, and `readMove` by default
// SCRIPTED_RULES has those of the games that bring a script. Any other game comes with a table of the positions in its trees.

const TABLED_RULES = {
  start: turn => ({table: turn.positions, ...turn.positions[0]}),
  moves: position => position.moves,
  play: ({table, next}, {move}) => Object.hasOwn(next, move) ? {table, ...table[next[move]]} : undefined,
  mark: position => position.mark,
  rows: position => position.rows,
};

const rulesOf = turn => SCRIPTED_RULES.get(turn.record.rules) ?? TABLED_RULES;
const isImpossible = place => ["illegal", "unreachable"].includes(place.mark);
const lineKey = line => JSON.stringify(line);

const fromNested = nested => nested.map(([move, ...below]) => ({move, words: [], children: fromNested(below)}));
const toNested = nodes => nodes.map(node => [node.move, ...toNested(node.children)]);

function* linesOf(nodes, above = []) {
  for (const node of nodes) {
    const line = [...above, node.move];
    yield [line, node];
    yield* linesOf(node.children, line);
  }
}

const lineKeys = nodes => new Set([...linesOf(nodes)].map(([line]) => lineKey(line)));

function measure(nodes, others) {
  const lines = [...linesOf(nodes)], ours = lineKeys(nodes), theirs = others ? lineKeys(others) : ours;
  return {
    size: lines.length,
    depth: lines.reduce((deepest, [line]) => Math.max(deepest, line.length), 0),
    breadth: nodes.length,
    differences: [...ours].filter(key => !theirs.has(key)).length + [...theirs].filter(key => !ours.has(key)).length,
  };
}

// A place is a node with all that the page shows of it. Its mark is "unverified" where the page cannot know the position.
function placeBelow(rules, parent, node) {
  const line = [...parent.line, node.move];
  const twins = parent.below.filter(place => place.node.move === node.move).length;
  const address = `${parent.address} ${node.move}${twins ? `~${twins + 1}` : ""}`.trim();
  const place = {node, parent, line, address, label: node.move, cells: [], below: []};
  if (parent.mark === "unverified") return {...place, mark: "unverified"};
  if (parent.mark !== "legal") return {...place, mark: "unreachable"};
  const legal = rules.moves(parent.position).find(each => each.move === node.move);
  if (!legal) return {...place, mark: "illegal"};
  const position = rules.play(parent.position, legal);
  return {...place, label: legal.label, cells: legal.cells, position, mark: position ? rules.mark(position) : "unverified"};
}

// The root's place, and then each node's, parents first.
function placesOf(turn, nodes) {
  const rules = rulesOf(turn), places = [];
  const visit = place => {
    places.push(place);
    for (const node of place.node.children) {
      place.below.push(placeBelow(rules, place, node));
      visit(place.below.at(-1));
    }
  };
  const root = {words: [], children: nodes};
  visit({node: root, line: [], address: "", label: "Position", cells: [], below: [], position: rules.start(turn), mark: turn.mark});
  return places;
}

// What is left of a move without the signs that people add or drop: "(1, 3)" and "m 1 3" are "1,3".
// Letters and their case stay, since in some game they tell two moves apart.
const bare = text => text.replace(/[()[\]!?*]/g, "").trim().replace(/^m /, "").replace(/[\s,;]+/g, ",");

function readMove(moves, text) {
  const spelt = simplify => moves.filter(({move, label}) => [move, label].some(name => simplify(name) === simplify(text)));
  const exact = spelt(words => words);
  return exact.length ? exact : spelt(bare);
}
