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
        margin: { l: 56, r: 8, t: 8, b: 8 },
        legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
        hoverlabel: { bgcolor: colour("--card"), bordercolor: colour("--line"), font: { color: colour("--ink") }, namelength: -1 },
        // On a phone a drag must scroll the page.
        dragmode: isTouch ? false : "zoom",
        xaxis: { ...axis, showgrid: false, zeroline: false, ticklabelstandoff: 4 },
        yaxis: { ...axis, ticklabelstandoff: 4 },
      },
    };
    // Left alone, Plotly divides a few days into hours.
    if (days) layout.xaxis.hoverformat = "%a %Y-%m-%d";
    if (days && x.length < 8) Object.assign(layout.xaxis, { tickvals: x, tickformat: "%b %-d" });
    const data = traces.map((trace) => ({ x, ...trace }));
    Plotly.react(chart, data, { ...layout, template }, { displayModeBar: false, responsive: true });
  }
}

// A table too wide for a phone becomes a card a row, so that no figure is cut off.
function fit(root) {
  for (const frame of root.querySelectorAll(".table:not(.fitted)")) {
    if (!frame.clientWidth) continue;
    const { tHead, tBodies: [body] } = frame.firstElementChild;
    const isCramped = innerWidth <= 600 && frame.scrollWidth > frame.clientWidth;
    frame.classList.add("fitted");
    frame.classList.toggle("cards", isCramped);
    for (const cell of isCramped ? body.querySelectorAll("td") : []) cell.dataset.label = tHead.rows[0].cells[cell.cellIndex].textContent;
    if (body.rows.length > (isCramped ? 7 : 14)) {
      const more = Object.assign(document.createElement("button"), { className: "more", textContent: `Show all ${body.rows.length}` });
      more.onclick = () => (more.textContent = frame.classList.toggle("short") ? `Show all ${body.rows.length}` : "Show fewer");
      frame.classList.add("short");
      frame.append(more);
    }
  }
}

function show(root) {
  fit(root);
  draw(root);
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
  show(target.closest(".picker"));
});
document.addEventListener("click", ({ target }) => target.matches("th button") && sort(target.parentNode));
document.addEventListener("toggle", ({ target }) => show(target), true);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw(document));
for (const banner of document.querySelectorAll("[data-after]")) banner.hidden = new Date() < new Date(banner.dataset.after);
document.querySelectorAll(".picker").forEach(pick);
show(document);
