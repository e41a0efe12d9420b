// Every operation, bit for bit, in BigInt arithmetic. It requires Node.js 26:
//
//     unitfree check --level exact -- node docs/ports/exact.mjs

import { createInterface } from "node:readline";

class RefusalError extends Error {}

// Floats and integers.

const view = new DataView(new ArrayBuffer(8));
const toBits = (x) => (view.setFloat64(0, x), view.getBigUint64(0));
const fromBits = (bits) => (view.setBigUint64(0, bits), view.getFloat64(0));
const abs = (n) => (n < 0n ? -n : n);
const min = (a, b) => (b < a ? b : a);
const max = (a, b) => (b > a ? b : a);
const sum = (terms) => terms.reduce((a, b) => a + b);
const compareAscending = (a, b) => (a < b ? -1 : Number(a > b));
const getBitLength = (n) => BigInt(n.toString(2).length);

/** Convert to one scale: values[i] is exactly integers[i] · 2^(scale − 1075). NaN gives null. */
function toIntegers(values) {
  const parts = values.map((x) => {
    const bits = toBits(Math.abs(x) || 0);
    const exponent = max(bits >> 52n, 1n);
    const mantissa = bits - ((exponent - 1n) << 52n);
    return { mantissa: x < 0 ? -mantissa : mantissa, exponent };
  });
  // Zero fits any scale. Excluding it keeps the integers short.
  const scale = parts.reduce((smallest, p) => (p.mantissa ? min(smallest, p.exponent) : smallest), 2046n);
  const integers = parts.map((p, i) => (Number.isNaN(values[i]) ? null : p.mantissa << (p.exponent - scale)));
  return { integers, scale };
}

/** Round floor · 2^−1075 to a float. Unless `exact`, the true value is greater by less than 2^−1075. */
function roundToFloat(floor, exact) {
  const dropped = max(getBitLength(floor) - 53n, 1n);
  const kept = floor >> dropped;
  const excess = floor - (kept << dropped) - (1n << (dropped - 1n));
  const up = excess > 0n || (excess === 0n && (!exact || kept % 2n === 1n));
  // The leading bit of `kept`, and any carry, add to the exponent field.
  return fromBits(min(((dropped - 1n) << 52n) + kept + BigInt(up), toBits(Infinity)));
}

function integerSqrt(n) {
  let root = 1n << (getBitLength(n) / 2n + 1n);
  while (root * root > n) root = (root + n / root) / 2n;
  return root;
}

// The mathematics. A table is an array of rows.

const transpose = (table) => table[0].map((_, j) => table.map((row) => row[j]));

function computeMean(column) {
  const { integers, scale } = toIntegers(column);
  const [total, n] = [sum(integers), BigInt(column.length)];
  const magnitude = abs(total) << scale;
  return (total < 0n ? -1 : 1) * roundToFloat(magnitude / n, magnitude % n === 0n);
}

function fitColumn(cells, ddof) {
  const column = cells.filter((x) => !Number.isNaN(x));
  if (column.length <= ddof) throw new RefusalError("too few rows");
  const { integers, scale } = toIntegers(column);
  const [low, high] = [integers.reduce(min), integers.reduce(max)];
  if ((high - low) << 51n <= abs(high) + abs(low)) throw new RefusalError("constant column");

  const n = BigInt(column.length);
  const total = sum(integers);
  const sumOfSquares = (n * sum(integers.map((x) => x * x)) - total * total) << (2n * scale);
  const divisor = n * (n - BigInt(ddof));
  const root = integerSqrt(sumOfSquares / divisor);
  const sigma = roundToFloat(root, root * root * divisor === sumOfSquares);
  if (sigma === 0 || sigma === Infinity) throw new RefusalError("sigma is out of range");
  return { mu: computeMean(column), sigma };
}

const fit = (ddof, train) => transpose(train).map((column) => fitColumn(column, ddof));

function transform(x, { mu, sigma }) {
  const z = Number.isFinite(x - mu) ? (x - mu) / sigma : ((x / 2 - mu / 2) / sigma) * 2;
  if (!Number.isFinite(z)) throw new RefusalError("the result is out of range");
  return z;
}

function reduce(ddof, train, points) {
  const parameters = fit(ddof, train);
  return points.flatMap((point) => point.map((x, j) => transform(x, parameters[j])));
}

// The search. Each column is rescaled so that its σ is the common integer `unit`, which avoids division.

const METRICS = {
  euclidean: { squared: true, combine: sum },
  manhattan: { squared: false, combine: sum },
  chebyshev: { squared: false, combine: (terms) => terms.reduce(max) },
};

/**
 * Return the surrogate distance d² (or d) and its tie interval, all times 2^52 · unit² (or unit).
 * A cell that only `row` lacks contributes two terms of `mismatch`, as a one-hot category would.
 */
function computeInterval(query, row, weights, mismatch, { squared, combine }) {
  const [terms, inputErrors] = [[], [0n]];
  weights.forEach((weight, j) => {
    if (query[j] === null) return;
    if (row[j] === null) return terms.push(mismatch, mismatch);
    const difference = abs(query[j] - row[j]);
    const magnitude = abs(query[j]) + abs(row[j]);
    terms.push((squared ? difference * difference : difference) * weight);
    inputErrors.push((squared ? 2n * difference * magnitude : min(difference << 52n, magnitude)) * weight);
  });
  if (terms.length === 0) throw new RefusalError("a query has no cell");
  const [surrogate, inputError] = [combine(terms), combine(inputErrors)];
  const relativeBase = squared ? 2n * surrogate : surrogate;
  const tolerance = (relativeBase << 21n) + min(relativeBase << 43n, inputError);
  const scaled = surrogate << 52n;
  return { surrogate: scaled, low: scaled - tolerance, high: scaled + tolerance };
}

/** Return each query's row intervals, and `unitSurrogate`, the value of a distance of 1 on their scale. */
function computeIntervals(ddof, train, queries, metric = METRICS.euclidean) {
  const sigmas = fit(ddof, train).map(({ sigma }) => sigma);
  // A column shares its scale with its σ, so the scale cancels.
  const columns = transpose([sigmas, ...train, ...queries]).map((column) => toIntegers(column).integers);
  const [integerSigmas, ...rows] = transpose(columns);
  const integerQueries = rows.splice(train.length);
  const unit = integerSigmas.reduce((a, b) => a * b);
  const weights = integerSigmas.map((sigma) => (unit / sigma) ** (metric.squared ? 2n : 1n));
  const mismatch = unit ** (metric.squared ? 2n : 1n);
  const queryIntervals = integerQueries.map((query) =>
    rows.map((row, index) => ({ index, ...computeInterval(query, row, weights, mismatch, metric) })),
  );
  return { queryIntervals, unitSurrogate: mismatch << 52n };
}

function checkK(rows, k) {
  if (k < 1 || k > rows.length) throw new RefusalError("k is out of range");
}

function rankRows(rows, k = rows.length) {
  const remaining = [...rows];
  return Array.from({ length: k }, () => {
    const minUpperBound = remaining.map(({ high }) => high).reduce(min);
    return remaining.splice(remaining.findIndex(({ low }) => low <= minUpperBound), 1)[0];
  });
}

const getIndices = (rows) => rows.map(({ index }) => index);
const toLengthPrefixed = (rows) => [rows.length, ...getIndices(rows)];
const selectNearest = (rows, k) => (checkK(rows, k), rankRows(rows, k));

function findNearest(metric, ddof, k, train, queries) {
  const { queryIntervals } = computeIntervals(ddof, train, queries, metric);
  return queryIntervals.flatMap((rows) => getIndices(selectNearest(rows, k)));
}

function findNearestOthers(ddof, k, train) {
  const { queryIntervals } = computeIntervals(ddof, train, train);
  return queryIntervals.flatMap((rows, i) => getIndices(selectNearest(rows.toSpliced(i, 1), k)));
}

function computeDistances(ddof, k, train, queries) {
  const { queryIntervals, unitSurrogate } = computeIntervals(ddof, train, queries);
  const neighbours = queryIntervals.flatMap((rows) => selectNearest(rows, k));
  const roots = neighbours.map(({ surrogate }) =>
    roundToFloat(integerSqrt((surrogate << 2150n) / unitSurrogate), surrogate === 0n),
  );
  if (roots.includes(Infinity)) throw new RefusalError("a distance is out of range");
  return roots;
}

function findWithin(ddof, train, queries, radii) {
  if (radii.some((radius) => radius < 0)) throw new RefusalError("a radius is negative");
  const { queryIntervals, unitSurrogate } = computeIntervals(ddof, train, queries);
  return queryIntervals.flatMap((rows, i) => {
    const { integers, scale } = toIntegers([radii[i]]);
    const square = (integers[0] << scale) ** 2n * unitSurrogate;
    return toLengthPrefixed(rankRows(rows).filter(({ low }) => low << 2150n <= square));
  });
}

// Votes.

function selectVoters(rows, k) {
  checkK(rows, k);
  const kthUpperBound = rows.map(({ high }) => high).sort(compareAscending)[k - 1];
  return rows.filter(({ low }) => low <= kthUpperBound);
}

const findVoters = (ddof, k, train, queries) =>
  computeIntervals(ddof, train, queries).queryIntervals.map((rows) => selectVoters(rows, k));

function selectClass(voterRows, labels, weighted) {
  const hasExactMatch = voterRows.some(({ low }) => low === 0n);
  const numerator = voterRows.map(({ high }) => high).reduce(max) << 400n; // 1/√bound gets 200 bits or more
  const getWeight = (bound) =>
    !weighted ? 1n : hasExactMatch ? BigInt(bound === 0n) : integerSqrt(numerator / bound);
  const membersByLabel = Map.groupBy(voterRows, ({ index }) => labels[index]);
  const classes = [...membersByLabel].map(([label, members]) => {
    const lowerBounds = members.map(({ low }) => low).sort(compareAscending);
    const upperBounds = members.map(({ high }) => high).sort(compareAscending);
    return { label, lowerBounds, upperBounds, rowCount: labels.filter((other) => other === label).length };
  });
  const maxMinScore = classes.map(({ upperBounds }) => sum(upperBounds.map(getWeight))).reduce(max);
  let candidates = classes.filter(({ lowerBounds }) => sum(lowerBounds.map(getWeight)) >= maxMinScore);
  for (let rank = 0; candidates.some(({ lowerBounds }) => rank < lowerBounds.length); rank++) {
    const present = candidates.filter(({ lowerBounds }) => rank < lowerBounds.length);
    const minUpperBound = present.map(({ upperBounds }) => upperBounds[rank]).reduce(min);
    candidates = present.filter(({ lowerBounds }) => lowerBounds[rank] <= minUpperBound);
  }
  return candidates.sort((a, b) => b.rowCount - a.rowCount || a.label - b.label)[0].label;
}

function classify(ddof, k, weighted, train, queries, labels) {
  return findVoters(ddof, k, train, queries).map((voterRows) => selectClass(voterRows, labels, weighted));
}

function regress(ddof, k, train, queries, targets) {
  const voterLists = findVoters(ddof, k, train, queries);
  return voterLists.map((voterRows) => computeMean(voterRows.map(({ index }) => targets[index])));
}

// The protocol.

const toHex = (x) => toBits(x).toString(16).padStart(16, "0");

function computeReply(line) {
  const words = line.split(" ").values();
  const readWord = () => words.next().value;
  const readInt = () => Number(readWord());
  const readTable = () => {
    const [rowCount, columnCount] = [readInt(), readInt()];
    const readRow = () => Array.from({ length: columnCount }, () => fromBits(BigInt(`0x${readWord()}`)));
    return Array.from({ length: rowCount }, readRow);
  };
  const readColumn = () => readTable().flat();
  const makeNearestHandler = (metric) => () =>
    findNearest(metric, readInt(), readInt(), readTable(), readTable());
  const operations = {
    echo: () => readColumn().map((x) => toHex(-x)),
    fit: () => fit(readInt(), readTable()).flatMap(({ mu, sigma }) => [toHex(mu), toHex(sigma)]),
    reduce: () => reduce(readInt(), readTable(), readTable()).map(toHex),
    nearest: makeNearestHandler(METRICS.euclidean),
    distances: () => computeDistances(readInt(), readInt(), readTable(), readTable()).map(toHex),
    others: () => findNearestOthers(readInt(), readInt(), readTable()),
    within: () => findWithin(readInt(), readTable(), readTable(), readColumn()),
    voters: () => findVoters(readInt(), readInt(), readTable(), readTable()).flatMap(toLengthPrefixed),
    classify: () =>
      classify(readInt(), readInt(), readInt(), readTable(), readTable(), readColumn()).map(toHex),
    regress: () => regress(readInt(), readInt(), readTable(), readTable(), readColumn()).map(toHex),
    manhattan: makeNearestHandler(METRICS.manhattan),
    chebyshev: makeNearestHandler(METRICS.chebyshev),
    gaps: makeNearestHandler(METRICS.euclidean),
    "gaps-manhattan": makeNearestHandler(METRICS.manhattan),
    "gaps-chebyshev": makeNearestHandler(METRICS.chebyshev),
  };
  const operation = readWord();
  if (operation !== "hello") return operations[operation]();
  if (readInt() !== 3) throw new RefusalError("unknown version");
  // The integers grow with the number of columns, so large tables would take long.
  return [...Object.keys(operations), "columns=24", "k=70", "work=2000"];
}

for await (const line of createInterface({ input: process.stdin })) {
  try {
    console.log(["ok", ...computeReply(line)].join(" "));
  } catch (error) {
    console.log(error instanceof RefusalError ? "refused" : "error", error.message);
  }
}
