// The list that opens a page: what is wrong, where, and what to do next.

const FINDINGS_AT_FIRST = 3;

const withCode = (text) => text.split(/`([^`]*)`/).map((piece, at) => (at % 2 ? html("code", {}, piece) : piece));

/** `links` are [name, open] pairs that lead to its evidence. A click elsewhere on it follows the first. */
function findingItem({ figure, caption, isDoubtful, heading, text, next, links }) {
  function click(event) {
    // Dragging over the text selects it.
    if (!event.target.closest("button") && getSelection().isCollapsed) links[0][1]();
  }
  return html(
    "li",
    { class: "finding", click },
    html("div", { class: "cost" }, html("b", { class: isDoubtful && "unclear" }, figure), caption),
    html(
      "div",
      { class: "words" },
      html("h3", {}, heading),
      html("p", {}, withCode(text)),
      next ? html("p", { class: "next" }, html("b", {}, "Next: "), withCode(next)) : [],
    ),
    html("div", { class: "evidence" }, links.map(([name, open]) => button(name, open))),
  );
}

/** `otherwise` stands in for an empty list. It is green only if the page `isSure` that all is well. */
function showFindings(findings, otherwise, isSure = true) {
  const items = findings.length ? findings.map(findingItem) : otherwise ? [html("li", { class: isSure ? "all-clear" : "empty" }, otherwise)] : [];
  showFolded(byId("findings"), items, FINDINGS_AT_FIRST, "finding");
}

const costOf = (ns, wholeNs) => ({ figure: duration(ns), caption: `${percent(ns / wholeNs)} of the run` });
