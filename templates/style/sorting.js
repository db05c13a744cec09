// Long tables sort by any column, within each group of rows. Without scripts they stay as they are.
for (const table of document.querySelectorAll(".long table")) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    // It lies over the heading and holds none of it: in print, a repeated row would lose the text.
    const button = document.createElement("button");
    button.className = "screen-only";
    button.setAttribute("aria-label", `Sort by ${heading.textContent}`);
    heading.append(button);
    const text = (row) => row.cells[column].textContent.trim();
    const value = (row) => parseFloat(text(row).replace(/^[^\d−]*|,/g, "").replaceAll("−", "-"));
    button.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const order = heading.classList.contains("n")
        ? (a, b) => isNaN(value(a)) - isNaN(value(b)) || sign * (value(a) - value(b)) || 0
        : (a, b) => sign * text(a).localeCompare(text(b), "en", { numeric: true });
      for (const body of table.tBodies) {
        body.append(...[...body.querySelectorAll("tr:not(.group)")].sort(order));
      }
    });
  });
}

// One subject's row, set out under the headings of its list. The id must match exactly.
for (const roll of document.querySelectorAll(".roll")) {
  const texts = (elements) => [...elements].map((element) => element.textContent);
  const add = (parent, tag, textContent) =>
    parent.appendChild(Object.assign(document.createElement(tag), { textContent }));
  const [name, ...headings] = texts(roll.querySelectorAll("th, li"));
  const finder = document.createElement("div");
  const box = add(add(finder, "label", `Look up a ${name.toLowerCase()} by id `), "input");
  const answer = add(finder, "dl");
  box.type = "search";
  answer.setAttribute("aria-live", "polite");
  roll.before(finder);
  let rows;
  box.addEventListener("input", () => {
    rows ??= new Map([
      ...[...roll.querySelectorAll("tbody tr")]
        .map((row) => texts(row.cells))
        .map(([first, ...cells]) => [first.slice(name.length + 1), cells]),
      ...texts(roll.querySelectorAll("pre"))
        .flatMap((block) => block.split("\n").map((line) => line.split("\t")))
        .map(([id, ...cells]) => [id, cells]),
    ]);
    const id = box.value.trim();
    answer.replaceChildren();
    if (id && !rows.has(id)) add(answer, "dt", "This list has no such id.");
    rows.get(id)?.forEach((cell, k) => {
      add(answer, "dt", headings[k]);
      add(answer, "dd", cell);
    });
  });
}
