// Spectra as numbers. report/packing.py packs them.
import { clusterOf, data, everyRow, grouped } from "./data.js";

const unpacked = new Map();

function valuesOf(layer) {
  if (!unpacked.has(layer)) unpacked.set(layer, { bytes: atob(data.curves.layers[layer].levels), rows: new Map() });
  return unpacked.get(layer);
}

/** One curve of a layer, with NaN where it is missing; null if there is no such layer. */
export function curveOf(layer, index) {
  const packed = data.curves.layers[layer];
  if (!packed) return null;
  const { bytes, rows } = valuesOf(layer);
  if (!rows.has(index)) {
    const curve = new Float64Array(data.curves.x.length);
    const [low, step] = [packed.low[index], packed.step[index]];
    for (let column = 0, at = 2 * index * curve.length; column < curve.length; column += 1, at += 2) {
      const level = bytes.charCodeAt(at) + 256 * bytes.charCodeAt(at + 1);
      curve[column] = level ? packed.scale * Math.sinh(low + (level - 1) * step) : Number.NaN;
    }
    rows.set(index, curve);
  }
  return rows.get(index);
}

/** For Plotly, which takes null for a gap. */
export const withGaps = (curve) => Array.from(curve, (value) => (Number.isNaN(value) ? null : value));

/** The layer that has one curve for each row; null if there is none. */
export const rowLayer = () => (data.ofObjects ? (data.curves.layers.typical ? "typical" : null) : "flux");

/** Spectra that cover different ranges are over different medians, so their scales are fitted to their mean. */
const SCALING_ROUNDS = 4;

function weightedMean(curves, weights, scales) {
  const [totals, sums, squares] = [0, 1, 2].map(() => new Float64Array(data.curves.x.length));
  for (const [place, curve] of curves.entries()) {
    for (let column = 0; column < curve.length; column += 1) {
      const value = curve[column] / scales[place];
      if (Number.isNaN(value)) continue;
      totals[column] += weights[place];
      sums[column] += weights[place] * value;
      squares[column] += weights[place] * value * value;
    }
  }
  const mean = sums.map((sum, column) => sum / totals[column]);
  const spread = squares.map((square, column) => Math.sqrt(Math.max(square / totals[column] - mean[column] ** 2, 0)));
  return { mean, spread };
}

/** A curve's total over the mean's, where it has values. */
function scaleOf(curve, mean) {
  let [own, usual] = [0, 0];
  for (let column = 0; column < curve.length; column += 1) {
    if (Number.isNaN(curve[column])) continue;
    own += curve[column];
    usual += mean[column];
  }
  return own > 0 && usual > 0 ? own / usual : 1;
}

/** The mean and the 1σ spread of some rows. Each object counts once, if it does in the clusters. */
export function meanOf(rows) {
  const objects = [...grouped(rows, (row) => (data.countsObjects ? data.object[row] : row)).values()];
  const curves = objects.flat().map((row) => curveOf(rowLayer(), row));
  const weights = objects.flatMap((members) => members.map(() => 1 / members.length));
  const hasGaps = data.curves.isFlux && curves.some((curve) => curve.some(Number.isNaN));
  let found = weightedMean(
    curves,
    weights,
    curves.map(() => 1),
  );
  for (let round = 0; hasGaps && round < SCALING_ROUNDS; round += 1)
    found = weightedMean(
      curves,
      weights,
      curves.map((curve) => scaleOf(curve, found.mean)),
    );
  return found;
}

/** Where some rows are just one whole cluster: its name, and its composite, as tables/composites.csv has it. */
export function compositeOf(rows) {
  const name = clusterOf(rows[0]);
  const place = data.curves.composites.indexOf(name);
  const isWhole = place >= 0 && rows.every((row) => clusterOf(row) === name);
  if (!isWhole || rows.length < everyRow.filter((row) => clusterOf(row) === name).length) return null;
  return { cluster: name, mean: curveOf("composite", place), spread: curveOf("spread", place) };
}
