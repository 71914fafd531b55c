// Starts the parts of the linked view.
import { onAnnotations, startAnnotations } from "./annotations.js";
import { chosen, onControls, startControls } from "./controls.js";
import { data, everyRow } from "./data.js";
import { startDetails } from "./details.js";
import { startEpochs } from "./epochs.js";
import { startLabelling } from "./labelling.js";
import { startOutliers } from "./outliers.js";
import { startRanking } from "./ranking.js";
import { startScatter } from "./scatter.js";
import { startSearch } from "./search.js";
import { select } from "./selection.js";
import { startSpectrum } from "./spectrum.js";
import { drawTable, startTable } from "./table.js";
import { startViews } from "./views.js";

startAnnotations();
const earlier = startControls();
const AXES = ["x", "y", "colour"];
startTable(() => [...data.mainColumns, ...AXES.map((id) => chosen(id).name), "user_note"]);
onAnnotations(drawTable);
onControls(AXES, drawTable);
for (const start of [startSearch, startDetails, startLabelling, startOutliers, startEpochs, startRanking, startViews])
  start();
select(earlier.length ? earlier : [everyRow.find((row) => data.masked[row] && !data.aside[row]) ?? 0], "start");
await Promise.all([startScatter(), startSpectrum()]);
document.body.dataset.ready = "true";
