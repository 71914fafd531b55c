// The night's page: the list of typed spectra, and the evidence for the one that is chosen. report/night.py writes its data.
import { data, nameOf } from "./data.js";
import { byId, element } from "./dom.js";
import { showEvidence, startEvidence } from "./evidence.js";
import { reveal } from "./pane.js";
import { onSelection, select, selection } from "./selection.js";
import { startTable } from "./table.js";

function describe() {
  const row = selection.row ?? selection.rows.at(-1);
  const evidence = data.evidence[row];
  const title = row === undefined ? "Nothing is selected" : [...new Set([nameOf(row), data.id[row]])].join(": ");
  const sentences = evidence
    ? [
        element("p", {}, element("b", {}, evidence.answer)),
        ...evidence.doubts.map((doubt) => element("p", { className: "why" }, doubt)),
        ...evidence.facts.map((fact) => element("p", {}, fact)),
      ]
    : [element("p", {}, row === undefined ? "" : "This spectrum is not drawn; its answer is in the list.")];
  byId("selected").replaceChildren(element("h3", {}, title), ...sentences);
  byId("evidence").hidden = !evidence;
  byId("tns").textContent = evidence?.tns ?? "";
  byId("copied").textContent = "";
  return evidence && showEvidence(evidence);
}

/** Where the browser keeps its clipboard from a file, the text is at least selected. */
async function copy() {
  getSelection().selectAllChildren(byId("tns"));
  const done = await navigator.clipboard?.writeText(byId("tns").textContent).then(
    () => true,
    () => false,
  );
  byId("copied").textContent = done ? "Copied. Nothing was sent." : "Selected: press Ctrl+C or ⌘C.";
}

startTable(() => data.mainColumns);
startEvidence();
byId("copy").addEventListener("click", copy);
select([0], "start");
await describe();
onSelection(describe);
onSelection(reveal);
document.body.dataset.ready = "true";
