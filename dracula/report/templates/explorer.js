"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("data").textContent);
  // Plotly's button for sharing would upload the user's data.
  const options = {
    responsive: true, displaylogo: false, showSendToCloud: false, plotlyServerURL: "",
    modeBarButtonsToRemove: ["sendChartToCloud", "sendDataToCloud", "editInChartStudio"],
  };
  const everyRow = data.title.map((_, row) => row);
  // Plotly reads tags in text, so catalogue text is escaped for it as well.
  const escaped = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const axis = (text) => ({ title: { text }, zeroline: false, automargin: true });
  let selected = everyRow.find((row) => data.masked[row] && !data.aside[row]) ?? 0;

  function unpack(packed, row) {
    packed.bytes ??= atob(packed.levels);
    return data.x.map((_, column) => {
      const at = 2 * (row * data.x.length + column);
      const level = packed.bytes.charCodeAt(at) + 256 * packed.bytes.charCodeAt(at + 1);
      return level ? packed.low[row] + (level - 1) * packed.step[row] : null;
    });
  }

  function points(rows, name, marker) {
    const [x, y] = ["x", "y"].map((id) => data.features[byId(id).selectedIndex]);
    return {
      type: "scatter", mode: "markers", name: escaped(name), customdata: rows, hoverinfo: "text",
      x: rows.map((row) => x[row]), y: rows.map((row) => y[row]), text: rows.map((row) => escaped(data.title[row])),
      marker: { size: rows.length > 1500 ? 4 : 7, opacity: 0.85, ...marker },
    };
  }

  function coloured(rows) {
    const choice = byId("colour").value;
    const values = data.quantities[choice];
    if (!values) {
      return data.categories[choice]
        .map((group) => [group, new Set(group.rows)])
        .map(([group, members]) => points(rows.filter((row) => members.has(row)), group.name, { color: group.colour }));
    }
    const known = rows.filter((row) => values[row] !== null);
    const color = known.map((row) => values[row]);
    const sorted = [...color].sort((a, b) => a - b);
    const scale = { color, colorscale: "Viridis", cmin: sorted[0], cmax: sorted[Math.floor(0.95 * sorted.length)] };
    return [
      points(rows.filter((row) => values[row] === null), "Unknown", { color: "#cccccc" }),
      { ...points(known, choice, { ...scale, colorbar: { title: { text: choice }, thickness: 14 } }), showlegend: false },
    ];
  }

  // The first view leaves out the rows that were set aside: one would squeeze the others into a dot.
  function featureAxis(id, rows) {
    if (!rows.some((row) => data.aside[row])) return axis(byId(id).value);
    const values = rows.filter((row) => !data.aside[row]).map((row) => data.features[byId(id).selectedIndex][row]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return { ...axis(byId(id).value), range: [low - 0.05 * (high - low), high + 0.05 * (high - low)] };
  }

  function drawFeatures() {
    const rows = everyRow.filter((row) => byId("all").checked || data.masked[row]);
    const traces = coloured(rows);
    const ring = points([selected], "", { symbol: "circle-open", size: 16, color: "black", line: { width: 2 } });
    const layout = {
      xaxis: featureAxis("x", rows), yaxis: featureAxis("y", rows), hovermode: "closest",
      margin: { t: 30, r: 10 }, legend: { orientation: "h", y: -0.17 },
      uirevision: byId("x").value + byId("y").value + byId("all").checked,
    };
    return Plotly.react("features", [...traces, { ...ring, showlegend: false, hoverinfo: "skip" }], layout, options);
  }

  function drawSpectrum() {
    byId("selected").textContent = `${data.title[selected]}: ${data.facts[selected]}`;
    if (!data.flux) return;
    const line = (packed, name, color) => ({ x: data.x, y: unpack(packed, selected), name, mode: "lines", line: { color, width: 1.6 } });
    const traces = [line(data.flux, data.flux_name, "black")];
    if (data.model) traces.push(line(data.model, "Reconstruction", "#d55e00"));
    const layout = { xaxis: axis(data.x_label), yaxis: axis(data.y_label), margin: { t: 20, r: 10 }, legend: { x: 1, xanchor: "right" } };
    Plotly.react("spectrum", traces, layout, options);
  }

  data.features.forEach((_, index) => ["x", "y"].forEach((id) => byId(id).add(new Option(`Feature ${index + 1}`))));
  byId("y").selectedIndex = Math.min(1, data.features.length - 1);
  data.colourings.forEach((name) => byId("colour").add(new Option(name)));
  byId("all").disabled = data.masked.every(Boolean);
  ["x", "y", "colour", "all"].forEach((id) => byId(id).addEventListener("change", drawFeatures));
  drawFeatures().then((plot) => {
    plot.on("plotly_click", (event) => {
      selected = event.points[0].customdata;
      drawSpectrum();
      drawFeatures();
    });
    drawSpectrum();
    document.body.dataset.ready = "true";
  });
})();
