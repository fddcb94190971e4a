// Follows a job's output, and carries on a search that has run out of time.
"use strict";
{
  const KEPT = 500_000;
  const pause = async (seconds) => {
    await new Promise((resume) => setTimeout(resume, seconds * 1000));
    if (document.hidden) await new Promise((resume) => addEventListener("visibilitychange", resume, { once: true }));
  };
  const byId = (id) => document.getElementById(id);

  // It adds to the table until that is a page long. The pauses leave most of the head's time to its other work.
  let isSearching = false;
  async function searchOn() {
    const within = (selector) => document.querySelector(`#found > ${selector}`);
    if (isSearching) return;
    isSearching = true;
    for (let link; (link = within("p > [data-onward]")) && !(within(".table tbody")?.rows.length >= 50); ) {
      link.textContent = "Searching further…";
      await pause(0.5);
      const [table, focused] = [within(".table"), document.activeElement];
      try {
        await roost.update(["found"], link.href);
      } catch {
        link.textContent = "Search further";
        break;
      }
      if (table) {
        table.querySelector("tbody").append(...(within(".table tbody")?.rows ?? []));
        within(":is(.table, .empty)")?.remove();
        byId("found").lastElementChild.before(table);
        if (table.contains(focused)) focused.focus({ preventScroll: true });
      } else if (within(".empty") && !new URLSearchParams(location.search).has("after")) {
        within(".empty strong").textContent = "No job matches";
      }
    }
    isSearching = false;
  }

  let turn = 0;
  async function follow(stream) {
    const [own, text, note, download] = [++turn, byId("output-text"), byId("output-note"), byId("download")];
    const url = `${byId("output").dataset.job}/${stream}`;
    let [offset, attempt, isWhole] = [null, null, true];
    text.textContent = "";
    download.href = `${url}.txt`;
    while (own === turn) {
      try {
        const piece = await roost.json(offset === null ? url : `${url}?offset=${offset}&attempt=${attempt}`);
        if (own !== turn) return;
        const wasAtEnd = text.scrollTop + text.clientHeight >= text.scrollHeight - 8;
        if (piece.start !== offset || piece.attempt !== attempt) [text.textContent, isWhole] = ["", !piece.start];
        if (piece.text) text.append(piece.text);
        while (text.childNodes.length > 1 && text.textContent.length > KEPT) {
          text.firstChild.remove();
          isWhole = false;
        }
        [offset, attempt] = [piece.note && !piece.end ? null : piece.end, piece.attempt];
        text.hidden = download.hidden = !text.firstChild;
        if (wasAtEnd) text.scrollTop = text.scrollHeight;
        note.textContent =
          piece.note ? `${piece.note[0].toUpperCase()}${piece.note.slice(1)}.`
          : text.hidden ? `The job ${piece.is_final ? "wrote nothing" : "has written nothing yet"}.`
          : isWhole ? "" : "This is its end. The download has all of it.";
        if (piece.is_final) return;
      } catch (error) {
        if (own !== turn) return;
        text.hidden = download.hidden = !text.firstChild;
        note.textContent = `The output cannot be read: ${error.status ? error.message : "the portal is not answering"}.`;
        if (error.status < 429) return;
      }
      await pause(2);
    }
  }

  async function save(event) {
    event.preventDefault();
    const { href } = event.currentTarget;
    try {
      const response = await roost.demand(href);
      const [, download] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
      const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(await response.blob()), download });
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    } catch (error) {
      roost.complain("The output was not saved.", error);
    }
  }

  searchOn();
  addEventListener("roost:updated", searchOn);
  for (const picture of document.querySelectorAll(".graph .scroll")) picture.scrollLeft = (picture.scrollWidth - picture.clientWidth) / 2;
  document.querySelector("[role=search]")?.addEventListener("formdata", ({ formData }) => {
    for (const [name, value] of [...formData]) if (!value && name !== "owner") formData.delete(name);
  });
  if (byId("output")) {
    byId("output").addEventListener("change", ({ target }) => follow(target.value));
    byId("download").addEventListener("click", save);
    follow("stdout");
  }
}
