// Buttons for the usual pairs of axes, and for each cluster.
import { onControls } from "./controls.js";
import { clusterOf, columns, data, everyRow } from "./data.js";
import { byId, setChips } from "./dom.js";
import { select } from "./selection.js";

const VIEWS = [
  { title: "Map", x: "map_1", y: "map_2" },
  { title: "Features 1 and 2", x: "feature_1", y: "feature_2" },
  ...(data.diagram ? [data.diagram] : []),
].filter(({ x, y }) => columns.has(x) && columns.has(y));

function showViews() {
  const chips = VIEWS.map(({ title, x, y }) => ({
    text: title,
    title: "",
    isPressed: byId("x").value === x && byId("y").value === y,
    onclick: () => {
      [byId("x").value, byId("y").value] = [x, y];
      byId("x").dispatchEvent(new Event("change"));
    },
  }));
  setChips("views", VIEWS.length > 1 ? chips : []);
}

export function startViews() {
  showViews();
  onControls(["x", "y"], showViews);
  const chips = (data.curves?.composites ?? []).map((name) => ({
    text: name,
    title: "Select it, and draw its composite",
    onclick: () =>
      select(
        everyRow.filter((row) => clusterOf(row) === name),
        "table",
      ),
  }));
  setChips("clusters", chips);
}
