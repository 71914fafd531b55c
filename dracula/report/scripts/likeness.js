// How like some examples each row is, by its features. This is `Likeness` of search/likeness.py, without its traits.
import { columns, data, everyRow } from "./data.js";
import { quantiles } from "./plotting.js";

/** More examples would take too long, so an even sample of them is used. */
const MOST_EXAMPLES = 200;
const features = [...columns.values()].filter(({ name }) => /^feature_\d+$/.test(name)).map(({ values }) => values);
const points = everyRow.map((row) => Float64Array.from(features, (values) => values[row] ?? 0));
let usualDistance;

export const hasFeatures = features.length > 0;

function squaredDistance(first, second) {
  let total = 0;
  for (let axis = 0; axis < features.length; axis += 1) total += (points[first][axis] - points[second][axis]) ** 2;
  return total;
}

const fewer = (rows) => rows.filter((_, place) => place % Math.ceil(rows.length / MOST_EXAMPLES) === 0);

/** The solution of a symmetric, positive system, by Cholesky's method. The matrix is overwritten. */
function solved(matrix, targets) {
  const found = Float64Array.from(targets);
  for (const [row, line] of matrix.entries()) {
    for (let column = 0; column <= row; column += 1) {
      const other = matrix[column];
      let left = line[column];
      for (let term = 0; term < column; term += 1) left -= line[term] * other[term];
      line[column] = column === row ? Math.sqrt(left) : left / other[column];
      if (column < row) found[row] -= line[column] * found[column];
    }
    found[row] /= line[row];
  }
  for (let row = matrix.length - 1; row >= 0; row -= 1) {
    found[row] /= matrix[row][row];
    for (let column = 0; column < row; column += 1) found[column] -= matrix[row][column] * found[row];
  }
  return found;
}

/** For every row, a number that is lower the more it is like the `wanted` rows and unlike the `unwanted` ones. */
export function distancesFrom(wanted, unwanted) {
  const { background, backgroundWeight, fewestToLearn, kernelWidth, ridge } = data.likeness;
  if (wanted.length < fewestToLearn && !unwanted.length)
    return everyRow.map((row) => Math.min(...wanted.map((one) => squaredDistance(row, one))));
  usualDistance ??=
    Math.sqrt(
      quantiles(
        background.flatMap((one) => background.map((other) => squaredDistance(one, other))),
        [0.5],
      )[0],
    ) || 1;
  const kernel = (first, second) =>
    Math.exp((-0.5 * squaredDistance(first, second)) / (kernelWidth * usualDistance) ** 2);
  const [like, unlike] = [fewer(wanted), fewer(unwanted)];
  const marked = new Set([...like, ...unlike]);
  const centres = [...marked, ...background.filter((row) => !marked.has(row))];
  const matrix = centres.map((one) => Float64Array.from(centres, (other) => kernel(one, other)));
  for (const place of centres.keys()) matrix[place][place] += ridge / (place < marked.size ? 1 : backgroundWeight);
  const weights = solved(
    matrix,
    centres.map((_, place) => +(place < like.length)),
  );
  return everyRow.map((row) => centres.reduce((left, centre, place) => left - weights[place] * kernel(row, centre), 1));
}
