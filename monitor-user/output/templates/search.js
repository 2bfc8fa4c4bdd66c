const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const matches = /** @type {HTMLOutputElement} */ (document.getElementById("matches"));

/** @typedef {{ row: HTMLElement, text: string }} Row */

/**
 * Read at the first search, so that the page opens without the cost.
 * @type {{ group: HTMLElement, rows: Row[] }[] | undefined}
 */
let groups;

/**
 * @param {Element} group
 * @returns {{ group: HTMLElement, rows: Row[] }}
 */
function readGroup(group) {
  const rows = /** @type {HTMLElement[]} */ ([...group.children]);
  return {
    group: /** @type {HTMLElement} */ (group),
    rows: rows.map((row) => ({ row, text: row.textContent.toLowerCase() })),
  };
}

/** Hides each row that lacks one of the words in the search box. */
function filter() {
  groups ??= [...document.querySelectorAll(".group")].map(readGroup);
  const words = search.value.toLowerCase().split(/\s+/u).filter(Boolean);
  let total = 0;
  for (const { group, rows } of groups) {
    const before = total;
    for (const { row, text } of rows) {
      row.hidden = !words.every((word) => text.includes(word));
      total += row.hidden ? 0 : 1;
    }
    group.hidden = total === before;
  }
  document.body.classList.toggle("searching", words.length > 0);
  matches.value = words.length > 0 ? `${total} found` : "";
}

/** Brings the linked row into view, though a search hid it or it was folded. */
function reveal() {
  if (search.value !== "") {
    search.value = "";
    filter();
  }
  const target = document.getElementById(location.hash.slice(1));
  target?.querySelector(":scope > details")?.setAttribute("open", "");
  target?.scrollIntoView();
}

search.addEventListener("input", filter);
addEventListener("hashchange", reveal);
reveal();
