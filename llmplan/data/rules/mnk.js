// The rules of an m,n,k game, for the viewer. data/viewer/rules.js says what such an object must offer.
({rows, columns, k, gravity}) => {
  const DIRECTIONS = [[0, 1], [1, 0], [1, 1], [1, -1]];

  function hasLine(grid, stone) {
    const startsLine = (row, column, [down, across]) =>
      Array.from({length: k}).every((_, step) => grid[row + step * down]?.[column + step * across] === stone);
    return grid.some((cells, row) =>
      [...cells].some((cell, column) => cell === stone && DIRECTIONS.some(way => startsLine(row, column, way))));
  }

  return {
    start: turn => ({grid: turn.frame.rows, side: turn.record.player}),
    rows: ({grid}) => grid,

    moves({grid}) {
      const moves = [];
      for (let row = 0; row < rows; row++) {
        for (let column = 0; column < columns; column++) {
          const wouldFall = gravity && grid[row + 1]?.[column] === ".";
          const move = `${row},${column}`;
          if (grid[row][column] === "." && !wouldFall) moves.push({move, label: move, cells: [[row, column]]});
        }
      }
      return moves;
    },

    play({grid, side}, {cells: [[row, column]]}) {
      const changed = grid[row].slice(0, column) + side + grid[row].slice(column + 1);
      return {grid: grid.with(row, changed), side: side === "W" ? "B" : "W"};
    },

    mark({grid, side}) {
      if (hasLine(grid, side === "W" ? "B" : "W")) return "win";
      return grid.some(cells => cells.includes(".")) ? "legal" : "draw";
    },
  };
}
