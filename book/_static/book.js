// A table that is wider than the page gets a smaller font, or else one card for each row.
"use strict";

function fitTable(table) {
  const headers = [...(table.tHead?.rows[0].cells ?? [])].map((cell) => cell.textContent.trim());
  for (const row of table.tBodies[0]?.rows ?? []) {
    [...row.cells].forEach((cell, index) => (cell.dataset.label = headers[index] ?? ""));
  }
  for (const layout of ["full", "compact", "cards"]) {
    table.dataset.layout = layout;
    if (table.offsetWidth <= table.parentElement.clientWidth) break;
  }
}

// A displayed equation that is wider than the page is scaled down to fit.
function fitEquation(equation) {
  equation.style.fontSize = "";
  const ratio = equation.clientWidth / equation.scrollWidth;
  if (ratio < 1) equation.style.fontSize = `${parseFloat(getComputedStyle(equation).fontSize) * ratio * 0.97}px`;
}

function fitContent() {
  document.querySelectorAll("article table").forEach(fitTable);
  document.querySelectorAll("article mjx-container[display]").forEach(fitEquation);
}

addEventListener("DOMContentLoaded", fitContent);
addEventListener("load", () => Promise.resolve(window.MathJax?.startup?.promise).then(fitContent));
addEventListener("resize", fitContent);
addEventListener("toggle", fitContent, true);
