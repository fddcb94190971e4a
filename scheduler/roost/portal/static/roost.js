// What every page has: the theme, local times, keys, copying, confirmation and refreshing.
"use strict";
const roost = (() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const THEMES = ["auto", "light", "dark"];
  const theme = () => localStorage.getItem("theme") ?? "auto";
  document.documentElement.dataset.theme = theme();

  /** Every request carries the session, which only this origin can read. */
  function ask(url, options = {}) {
    return fetch(url, { ...options, headers: { "X-Roost-Session": localStorage.getItem("session") ?? "", ...options.headers } });
  }

  /** Likewise, but a refusal is thrown, with its reason and `status`. */
  async function demand(url, options = {}) {
    const response = await ask(url, { ...options, headers: { Accept: "application/json" } });
    if (!response.ok) throw Object.assign(new Error((await response.json()).error), { status: response.status });
    return response;
  }

  const json = async (url, options) => (await demand(url, options)).json();

  function complain(opening, error) {
    const stale = document.getElementById("stale");
    stale.textContent = `${opening} ${error instanceof TypeError ? "The portal is not answering." : error.message}`;
    stale.hidden = false;
  }

  function showTimes(within) {
    const now = new Date();
    for (const element of all("time[datetime]", within)) {
      const at = new Date(element.dateTime);
      const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
      const day = { day: "numeric", month: "short" };
      const form =
        at.toDateString() === now.toDateString() ? { ...clock, second: "2-digit" }
        : at.getFullYear() === now.getFullYear() ? { ...day, ...clock }
        : { ...day, year: "numeric" };
      element.textContent = at.toLocaleString(undefined, form);
      element.title = at.toLocaleString(undefined, { dateStyle: "full", timeStyle: "long" });
    }
  }

  /** Brings the parts with these ids up to date from a page. Each that has changed gets the event roost:updated. */
  async function update(ids, url = location.href, signal = undefined) {
    const response = await ask(url, { signal });
    if (response.status === 401) return location.reload();
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!response.ok) throw new Error(fresh.querySelector("[role=alert]")?.textContent ?? response.statusText);
    showTimes(fresh);
    for (const id of ids) {
      const [old, next] = [document.getElementById(id), fresh.getElementById(id)];
      if (!old || !next) continue;
      for (const open of all("details[id]", old)) fresh.getElementById(open.id)?.toggleAttribute("open", open.open);
      if (old.isEqualNode(next)) continue;
      const focused = old.contains(document.activeElement) ? document.activeElement : null;
      const twins = (within) =>
        all(focused.localName, within).filter(
          (one) => one.getAttribute("href") === focused.getAttribute("href") && one.id === focused.id
            && (one.matches("a, .table") || one.textContent === focused.textContent),
        );
      const place = focused && twins(old).indexOf(focused);
      const scrolled = all(".table, .scroll", old).map((one) => [one.scrollLeft, one.scrollTop]);
      old.replaceWith(next);
      all(".table, .scroll", next).forEach((one, n) => one.scrollTo(...(scrolled[n] ?? [0, 0])));
      if (focused) twins(next)[place]?.focus({ preventScroll: true });
      next.dispatchEvent(new Event("roost:updated", { bubbles: true }));
    }
  }

  async function keepFresh() {
    const stale = document.getElementById("stale");
    for (let parts; (parts = all("[data-refresh]")).length; ) {
      const seconds = Math.min(...parts.map((part) => Number(part.dataset.refresh)));
      await new Promise((resume) => setTimeout(resume, seconds * 1000));
      if (document.hidden) await new Promise((resume) => addEventListener("visibilitychange", resume, { once: true }));
      if (!getSelection().isCollapsed || document.activeElement.matches("[data-refresh] :is(input, select)")) continue;
      try {
        await update(parts.map((part) => part.id));
        stale.hidden = true;
      } catch (error) {
        complain("This page is out of date.", error);
      }
    }
  }

  addEventListener("submit", async (event) => {
    const form = event.target;
    if (form.getAttribute("method") !== "post") return;
    event.preventDefault();
    if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
    try {
      const { url } = await demand(form.getAttribute("action"), { method: "POST", body: new URLSearchParams(new FormData(form)) });
      if (new URL(url).pathname === "/sign-in") localStorage.removeItem("session");
      location.replace(url);
    } catch (error) {
      if (error.status === 401) location.reload();
      else alert(`That was not done: ${error.status ? error.message : "the portal is not answering"}.`);
    }
  });

  addEventListener("click", async ({ target }) => {
    if (target.id === "theme") {
      localStorage.setItem("theme", THEMES[(THEMES.indexOf(theme()) + 1) % THEMES.length]);
      document.documentElement.dataset.theme = theme();
      target.textContent = `Theme: ${theme()}`;
    } else if (target.dataset?.copy) {
      await navigator.clipboard.writeText(document.getElementById(target.dataset.copy).textContent);
      target.textContent = "Copied";
      setTimeout(() => (target.textContent = "Copy"), 1500);
    }
  });

  let previous = "";
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, textarea")) return;
    const [before, key] = [previous, event.key];
    previous = key;
    if (before === "g") {
      all("[data-key]").find((link) => link.dataset.key === key)?.click();
    } else if (key === "/" && document.querySelector("[type=search]")) {
      event.preventDefault();
      document.querySelector("[type=search]").focus();
    } else if (key === "?") {
      document.getElementById("keys")?.togglePopover();
    } else if (key === "j" || key === "k") {
      const rows = all("tbody tr").filter((row) => row.querySelector("a"));
      const at = rows.indexOf(document.activeElement.closest("tr"));
      rows[Math.max(at + (key === "j" ? 1 : -1), 0)]?.querySelector("a").focus();
    }
  });

  addEventListener("DOMContentLoaded", () => {
    document.getElementById("theme").textContent = `Theme: ${theme()}`;
    showTimes(document);
    document.getElementById(location.hash.slice(1))?.scrollIntoView();
    keepFresh();
  });
  return { complain, demand, json, update };
})();
