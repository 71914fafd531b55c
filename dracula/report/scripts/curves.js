// Spectra as numbers. report/packing.py packs them.
import { data, grouped } from "./data.js";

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

/** The mean and the 1σ spread of some rows. Each object counts once, if it does in the clusters. */
export function meanOf(rows) {
  const [totals, sums, squares] = [0, 1, 2].map(() => new Float64Array(data.curves.x.length));
  for (const members of grouped(rows, (row) => (data.countsObjects ? data.object[row] : row)).values()) {
    const weight = 1 / members.length;
    for (const row of members) {
      const curve = curveOf(rowLayer(), row);
      for (let column = 0; column < curve.length; column += 1) {
        const value = curve[column];
        if (Number.isNaN(value)) continue;
        totals[column] += weight;
        sums[column] += weight * value;
        squares[column] += weight * value * value;
      }
    }
  }
  const mean = sums.map((sum, column) => sum / totals[column]);
  const spread = squares.map((square, column) => Math.sqrt(Math.max(square / totals[column] - mean[column] ** 2, 0)));
  return { mean, spread };
}
