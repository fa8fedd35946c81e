// Names beside dots, placed so that none covers a dot or another name.

const LABEL_FONT = "11px";
const LABEL_HEIGHT = 14;
const WIDEST_LABEL = 280;
/** No plot has room for more. */
const MOST_LABELS = 120;
/** The space between a dot and its name. A name that is not at the first has a leader line. */
const GAPS = [3, 12, 24, 40, 60];
/** A name without a leader keeps this far from the dots that it does not name. */
const CLEARANCE = 8;
/** A name is not repeated for a dot that is this near to it. */
const NEIGHBOURHOOD = 16;
/** A name goes this much further from its dot to keep off a line. */
const CROSSING_COST = 15;
/** The best first: above and to the left of a Pareto front there are no dots. */
const DIRECTIONS = [[-1, 0], [1, 0], [-1, -1], [0, -1], [1, -1], [1, 1], [0, 1], [-1, 1]];

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const around = (x, y, reach) => ({ left: x - reach, right: x + reach, top: y - reach, bottom: y + reach });
const overlap = (a, b, margin = 0) =>
  a.left - margin < b.right && b.left < a.right + margin && a.top - margin < b.bottom && b.top < a.bottom + margin;

/** Small boxes along a line. */
function trail([fromX, fromY], [toX, toY]) {
  const steps = Math.ceil(Math.hypot(toX - fromX, toY - fromY) / 4) || 1;
  const at = share => around(fromX + (toX - fromX) * share, fromY + (toY - fromY) * share, 1);
  return Array.from({ length: steps + 1 }, (_, step) => at(step / steps));
}

/** Each of `dots` has `x`, `y`, `radius` and `text`, and the first have first choice. Every text is tried once before
 * any is repeated. Names keep off the polylines of `lines` where that is easy. */
function labels(dots, plot, lines) {
  const dotBoxes = dots.map(dot => ({ ...around(dot.x, dot.y, dot.radius * 1.15), dot }));
  const lineBoxes = lines.flatMap(corners => corners.slice(1).flatMap((corner, index) => trail(corners[index], corner)));
  const taken = [];
  const marks = [];
  const name = (dot, gaps) => {
    const isBesideIt = box => box.text === dot.text && overlap(box, around(dot.x, dot.y, NEIGHBOURHOOD));
    if (taken.some(isBesideIt)) return false;
    const text = shorten(dot.text, Math.min(WIDEST_LABEL, plot.right - plot.left), LABEL_FONT);
    const width = textWidth(text, LABEL_FONT) + 2;
    const reach = 2 * dot.radius + gaps.at(-1) + CLEARANCE;
    const region = { ...around(dot.x, dot.y, reach + LABEL_HEIGHT), left: dot.x - reach - width, right: dot.x + reach + width };
    const nearby = boxes => boxes.filter(box => overlap(box, region));
    const obstacles = { dots: nearby(dotBoxes), taken: nearby(taken), lines: nearby(lineBoxes) };
    const free = spots(dot, width, gaps, plot).filter(spot => isFree(spot, dot, obstacles));
    const crosses = spot => obstacles.lines.some(box => overlap(spot.box, box));
    const spot = least(free, spot => spot.gap + (crosses(spot) ? CROSSING_COST : 0));
    if (!spot) return false;
    taken.push({ ...spot.box, text: dot.text }, ...spot.leader ? trail(...spot.leader) : []);
    marks.push(spot.leader && line(spot.leader, "leader"));
    marks.push(svg("text", { class: "label", x: spot.box.left + 1, y: spot.box.bottom - 3 }, text));
    return true;
  };
  const namesakes = groups(dots, dot => dot.text).slice(0, MOST_LABELS);
  const named = namesakes.map(group => group.slice(0, DIRECTIONS.length).find(dot => name(dot, GAPS)));
  const unnamed = namesakes.flat().filter(dot => !named.includes(dot));
  unnamed.slice(0, MOST_LABELS).forEach(dot => name(dot, GAPS.slice(0, 3)));
  return marks;
}

/** The places within the plot for a name of this width. */
function spots(dot, width, gaps, plot) {
  const spot = (gap, [across, down]) => {
    const distance = (dot.radius * 1.15 + gap) / (Math.abs(across) + Math.abs(down) > 1 ? 1.2 : 1);
    const wantedLeft = dot.x + across * distance + (across - 1) * width / 2;
    const left = down ? clamp(wantedLeft, plot.left, plot.right - width) : wantedLeft;
    const top = dot.y + down * distance + (down - 1) * LABEL_HEIGHT / 2;
    const box = { left, right: left + width, top, bottom: top + LABEL_HEIGHT };
    const nearest = [clamp(dot.x, box.left, box.right), clamp(dot.y, box.top, box.bottom)];
    return { gap, box, leader: gap > GAPS[0] && [[dot.x, dot.y], nearest] };
  };
  const isInside = ({ box }) => box.left >= plot.left && box.right <= plot.right + 1 && box.top >= 0 && box.bottom <= plot.bottom;
  return gaps.flatMap(gap => DIRECTIONS.map(direction => spot(gap, direction))).filter(isInside);
}

function isFree({ box, leader }, dot, obstacles) {
  const isStranger = other => other.dot.text !== dot.text;
  const isTooNear = other => overlap(box, other, CLEARANCE) && (overlap(box, other, 1) || !leader && isStranger(other));
  if (obstacles.dots.some(isTooNear)) return false;
  if (obstacles.taken.some(other => overlap(box, other, 2))) return false;
  if (!leader) return true;
  const own = around(dot.x, dot.y, dot.radius + 2);
  const isBlocked = step =>
    obstacles.taken.some(other => overlap(step, other)) || obstacles.dots.some(other => overlap(step, other) && isStranger(other));
  return !trail(...leader).some(step => !overlap(step, own) && isBlocked(step));
}
