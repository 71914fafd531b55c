// Starts the parts of the linked view.
import { startAnnotations } from "./annotations.js";
import { startControls } from "./controls.js";
import { data, everyRow } from "./data.js";
import { startDetails } from "./details.js";
import { startEpochs } from "./epochs.js";
import { startLabelling } from "./labelling.js";
import { startOutliers } from "./outliers.js";
import { startScatter } from "./scatter.js";
import { startSearch } from "./search.js";
import { select } from "./selection.js";
import { startSpectrum } from "./spectrum.js";
import { startTable } from "./table.js";

startAnnotations();
const earlier = startControls();
for (const start of [startSearch, startDetails, startLabelling, startTable, startOutliers, startEpochs]) start();
select(earlier.length ? earlier : [everyRow.find((row) => data.masked[row] && !data.aside[row]) ?? 0], "start");
await Promise.all([startScatter(), startSpectrum()]);
document.body.dataset.ready = "true";
