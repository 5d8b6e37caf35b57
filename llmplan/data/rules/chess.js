// The rules of chess, for the viewer. data/viewer/rules.js says what such an object must offer.
// A board is 64 letters as in a FEN, from a8 to h1, with "." for an empty square.
() => {
  const STRAIGHT = [[0, 1], [0, -1], [1, 0], [-1, 0]], DIAGONAL = [[1, 1], [1, -1], [-1, 1], [-1, -1]];
  const JUMPS = [[1, 2], [1, -2], [-1, 2], [-1, -2], [2, 1], [2, -1], [-2, 1], [-2, -1]];
  const STEPS = {n: JUMPS, b: DIAGONAL, r: STRAIGHT, q: [...STRAIGHT, ...DIAGONAL], k: [...STRAIGHT, ...DIAGONAL]};
  const ROOK_HOMES = {K: 63, Q: 56, k: 7, q: 0};
  const PICTURES = Object.fromEntries([..."KQRBNPkqrbnp."].map((letter, n) => [letter, "♔♕♖♗♘♙♚♛♜♝♞♟."[n]]));
  const QUIET_PLIES_TO_DRAW = 150;
  const WRITTEN = /^([KQRBN])?([a-h])?([1-8])?[x-]?([a-h][1-8])(?:=?([QRBNqrbn]))?$/;

  const cell = square => [square >> 3, square & 7];
  const name = square => "abcdefgh"[square & 7] + (8 - (square >> 3));
  const coloured = (kind, white) => white ? kind.toUpperCase() : kind;
  const belongsTo = (piece, white) => piece !== "." && piece < "a" === white;

  function step(square, [down, across]) {
    const row = (square >> 3) + down, column = (square & 7) + across;
    return row < 0 || row > 7 || column < 0 || column > 7 ? -1 : 8 * row + column;
  }

  // The squares that a piece of this kind and colour attacks from `origin`.
  function attacks(board, origin, kind, white) {
    const found = [], ahead = white ? -1 : 1;
    for (const way of STEPS[kind] ?? [[ahead, -1], [ahead, 1]]) {
      for (let square = step(origin, way); square >= 0; square = step(square, way)) {
        found.push(square);
        if (board[square] !== "." || "pnk".includes(kind)) break;
      }
    }
    return found;
  }

  const isSafe = (board, square, white) =>
    [..."pnbrqk"].every(kind => attacks(board, square, kind, white).every(at => board[at] !== coloured(kind, !white)));
  const inCheck = (board, white) => !isSafe(board, board.indexOf(coloured("k", white)), white);

  function pawnTargets({board, white, passed}, from) {
    const targets = attacks(board, from, "p", white).filter(to => belongsTo(board[to], !white) || to === passed);
    const ahead = white ? -8 : 8, atHome = from >> 3 === (white ? 6 : 1);
    if (board[from + ahead] === ".") {
      targets.push(from + ahead);
      if (atHome && board[from + 2 * ahead] === ".") targets.push(from + 2 * ahead);
    }
    return targets;
  }

  function castlingTargets({board, white, rights}, king) {
    const ways = [["k", 1, [1, 2]], ["q", -1, [-1, -2, -3]]].filter(([wing, way, between]) =>
      rights.includes(coloured(wing, white))
      && between.every(offset => board[king + offset] === ".")
      && isSafe(board, king, white) && isSafe(board, king + way, white));
    return ways.map(([, way]) => king + 2 * way);
  }

  function play({board: before, white, rights, passed, quiet}, {from, to, kind, promotion}) {
    const board = [...before], distance = Math.abs(to - from);
    board[to] = promotion ? coloured(promotion, white) : board[from];
    board[from] = ".";
    if (kind === "p" && to === passed) board[to + (white ? 8 : -8)] = ".";
    if (kind === "k" && distance === 2) {
      board[(from + to) / 2] = coloured("r", white);
      board[to > from ? from + 3 : from - 4] = ".";
    }
    const isLost = right => [from, to].includes(ROOK_HOMES[right]) || (kind === "k" && belongsTo(right, white));
    return {
      board,
      white: !white,
      rights: rights.filter(right => !isLost(right)),
      passed: kind === "p" && distance === 16 ? (from + to) / 2 : -1,
      quiet: kind === "p" || before[to] !== "." ? 0 : quiet + 1,
    };
  }

  function legalMoves(position) {
    const {board, white} = position;
    return position.legal ??= board.flatMap((piece, from) => {
      if (!belongsTo(piece, white)) return [];
      const kind = piece.toLowerCase();
      const targets = kind === "p" ? pawnTargets(position, from) : attacks(board, from, kind, white);
      if (kind === "k") targets.push(...castlingTargets(position, from));
      const promotions = to => kind === "p" && (to < 8 || to > 55) ? [..."qrbn"] : [""];
      return targets
        .filter(to => !belongsTo(board[to], white))
        .flatMap(to => promotions(to).map(promotion => ({from, to, kind, promotion})))
        .filter(move => !inCheck(play(position, move).board, white));
    });
  }

  function san(position, move) {
    const {from, to, kind, promotion} = move, after = play(position, move), [file, rank] = name(from);
    const sign = !inCheck(after.board, after.white) ? "" : legalMoves(after).length ? "+" : "#";
    if (kind === "k" && Math.abs(to - from) === 2) return (to > from ? "O-O" : "O-O-O") + sign;
    if (kind === "p") {
      return (name(to)[0] === file ? "" : `${file}x`) + name(to) + (promotion && `=${promotion.toUpperCase()}`) + sign;
    }
    const rivals = legalMoves(position).filter(other => other.kind === kind && other.to === to && other.from !== from);
    const origin = ["", file, rank, file + rank].find(hint => !rivals.some(other => name(other.from).includes(hint)));
    return kind.toUpperCase() + origin + (position.board[to] === "." ? "" : "x") + name(to) + sign;
  }

  // SAN, UCI and the forms between them, as python-chess reads them. So "Bc5" is a bishop's move, and "bc5" a pawn's.
  function read(moves, text) {
    const token = text.replace(/[()[\]*!?,;]/g, "").replace(/[+#]$/, "");
    const castles = ({kind, from, to}) => kind === "k" && Math.abs(to - from) === 2;
    if (/^(O-O(-O)?|0-0(-0)?)$/.test(token)) return moves.filter(move => castles(move) && move.to > move.from === (token.length === 3));
    const [, piece, file = "", rank = "", target, promotion = ""] = token.match(WRITTEN) ?? [];
    if (!target) return [];
    const bySquares = !piece && file && rank;  // whatever stands there moves
    return moves.filter(move => {
      const origin = name(move.from);
      if (!origin.includes(file + rank) || move.promotion !== promotion.toLowerCase()) return false;
      // Castling is also written as the king taking its own rook: e1h1.
      if (castles(move)) return bySquares && [move.to, move.from + (move.to > move.from ? 3 : -4)].map(name).includes(target);
      if (name(move.to) !== target) return false;
      if (piece) return move.kind === piece.toLowerCase();
      return bySquares || (move.kind === "p" && origin[0] === (file || target[0]));
    });
  }

  // Neither side can mate: at most one knight is left, or only bishops that all stand on one colour.
  function isDead(board) {
    const rest = board.flatMap((piece, square) => ".kK".includes(piece) ? [] : [[piece.toLowerCase(), square]]);
    const shades = new Set(rest.map(([, square]) => ((square >> 3) + square) % 2));
    return (rest.length === 1 && rest[0][0] === "n") || (rest.every(([kind]) => kind === "b") && shades.size < 2);
  }

  return {
    start(turn) {
      const [placement, side, rights, passed, quiet] = turn.record.fen.split(" ");
      const board = [...placement.replaceAll("/", "").replace(/\d/g, run => ".".repeat(run))];
      const square = board.findIndex((_, n) => name(n) === passed);
      return {board, white: side === "w", rights: [...rights], passed: square, quiet: Number(quiet)};
    },
    rows: ({board}) => board.map(piece => PICTURES[piece]).join("").match(/.{8}/g),
    moves: position => legalMoves(position).map(move => ({
      ...move,
      move: name(move.from) + name(move.to) + move.promotion,
      get label() { return san(position, move); },
      cells: [cell(move.from), cell(move.to)],
    })),
    play,
    read,
    mark(position) {
      if (!legalMoves(position).length) return inCheck(position.board, position.white) ? "win" : "draw";
      return isDead(position.board) || position.quiet >= QUIET_PLIES_TO_DRAW ? "draw" : "legal";
    },
  };
}
