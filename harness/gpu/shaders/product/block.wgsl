// The block of a matrix product that one workgroup computes. There are MATRICES products, each of ROWS x DEPTH by
// DEPTH x COLUMNS quads, and other files say where their operands and results lie:
//
//   left(row, quad)          four steps of the depth, for each of RUN rows
//   right(k, column)         four columns at one step of the depth
//   emit(row, column, sums)  stores four columns
//
// The `block_` files keep those calls in range. Their conditions are constant where blocks divide the matrix.

const DEPTH_QUADS = (DEPTH + 3u) / 4u;
const CHUNKS = (DEPTH_QUADS + CHUNK - 1u) / CHUNK;
const BLOCKS_ACROSS = (COLUMNS + BLOCK_COLUMNS - 1u) / BLOCK_COLUMNS;
const BLOCKS_DOWN = (ROWS + BLOCK_ROWS - 1u) / BLOCK_ROWS;

var<private> matrix: u32;
var<private> first_row: u32;
var<private> first_column: u32;

// Neighbouring workgroups share their rows, which then come from the cache.
fn enter_block(group: u32) {
    matrix = select(group / (BLOCKS_ACROSS * BLOCKS_DOWN), 0u, MATRICES == 1u);
    first_row = (group / BLOCKS_ACROSS - matrix * BLOCKS_DOWN) * BLOCK_ROWS;
    first_column = group % BLOCKS_ACROSS * BLOCK_COLUMNS;
}

// The first of `count` rows.
fn clamped_row(row: u32, count: u32) -> u32 {
    return select(min(first_row + row, ROWS - count), first_row + row, ROWS % BLOCK_ROWS == 0u);
}

fn clamped_column(column: u32) -> u32 {
    return select(min(first_column + column, COLUMNS - 1u), first_column + column, COLUMNS % BLOCK_COLUMNS == 0u);
}

fn is_inside(row: u32, column: u32) -> bool {
    let in_rows = ROWS % BLOCK_ROWS == 0u || first_row + row < ROWS;
    let in_columns = COLUMNS % BLOCK_COLUMNS == 0u || first_column + column < COLUMNS;
    return in_rows & in_columns;
}
