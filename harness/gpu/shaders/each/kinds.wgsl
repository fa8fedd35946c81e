// The values of KIND in a binary operator.

const ADD = 0u;
const SUB = 1u;
const MUL = 2u;
const DIV = 3u;
const MIN = 4u;
const MAX = 5u;
const PRELU = 6u;
