"use strict";

function draw(root) {
  const colour = (name) => getComputedStyle(document.body).getPropertyValue(name);
  const axis = { gridcolor: colour("--line"), zerolinecolor: colour("--faint"), automargin: true };
  const isTouch = matchMedia("(pointer: coarse)").matches;
  for (const chart of root.querySelectorAll(".chart")) {
    if (chart.closest("details:not([open])")) continue;
    const { traces, layout, x } = JSON.parse(chart.nextElementSibling.textContent);
    const days = x && /^\d{4}-\d\d-\d\d$/.test(x[0]);
    const template = {
      layout: {
        font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("--faint") },
        paper_bgcolor: "rgba(0,0,0,0)",
        plot_bgcolor: "rgba(0,0,0,0)",
        margin: { l: 8, r: 8, t: 8, b: 8 },
        legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
        hoverlabel: { bgcolor: colour("--card"), bordercolor: colour("--line"), font: { color: colour("--ink") }, namelength: -1 },
        // On a phone a drag must scroll the page.
        dragmode: isTouch ? false : "zoom",
        xaxis: { ...axis, showgrid: false, zeroline: false },
        yaxis: axis,
      },
    };
    // Left alone, Plotly divides a few days into hours.
    if (days) layout.xaxis.hoverformat = "%a %Y-%m-%d";
    if (days && x.length < 8) Object.assign(layout.xaxis, { tickvals: x, tickformat: "%b %-d" });
    const data = traces.map((trace) => ({ x, ...trace }));
    Plotly.react(chart, data, { ...layout, template }, { displayModeBar: false, responsive: true });
  }
}

function pick(picker) {
  const shown = picker.querySelector(":scope > .picked");
  const choice = picker.querySelectorAll(":scope > template")[picker.querySelector("select").selectedIndex];
  shown.querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
  shown.replaceChildren(choice.content.cloneNode(true));
  shown.querySelectorAll(".picker").forEach(pick);
}

function sort(heading) {
  const body = heading.closest("table").tBodies[0];
  const direction = heading.ariaSort === "descending" ? 1 : -1;
  const key = (row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return heading.matches(".number") ? (text ? parseFloat(text.replaceAll(",", "")) : -Infinity) : text;
  };
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  body.append(...[...body.rows].sort((a, b) => direction * ((key(a) > key(b)) - (key(a) < key(b)))));
}

document.addEventListener("change", ({ target }) => {
  pick(target.closest(".picker"));
  draw(target.closest(".picker"));
});
document.addEventListener("click", ({ target }) => target.matches("th button") && sort(target.parentNode));
document.addEventListener("toggle", ({ target }) => draw(target), true);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw(document));
for (const banner of document.querySelectorAll("[data-after]")) banner.hidden = new Date() < new Date(banner.dataset.after);
document.querySelectorAll(".picker").forEach(pick);
draw(document);
