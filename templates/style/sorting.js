// Long tables sort by any column, within each group of rows. Without scripts they stay as they are.
for (const table of document.querySelectorAll(".long table")) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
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
