// Shows what comes of the request as it is typed, and keeps it in the address.
"use strict";
{
  const form = document.getElementById("wish");
  const stale = document.getElementById("stale");
  let timer, asking;

  async function check() {
    clearTimeout(timer);
    timer = setTimeout(renew, 15_000);
    asking?.abort();
    asking = new AbortController();
    const given = [...new FormData(form)].filter(([name, value]) => value || name === "cpus");
    history.replaceState(null, "", `?${new URLSearchParams(given)}`);
    try {
      await roost.update(["outcome", "forms"], location.href, asking.signal);
      stale.hidden = true;
    } catch (error) {
      if (error.name === "AbortError") return;
      roost.complain("This is not the answer to your request.", error);
    }
    const wrong = [...document.querySelectorAll("[data-field]")].map((problem) => problem.dataset.field);
    for (const field of form.elements) field.ariaInvalid = wrong.includes(field.name) || null;
  }

  function renew() {
    if (document.hidden || !getSelection().isCollapsed) timer = setTimeout(renew, 1000);
    else check();
  }

  timer = setTimeout(renew, 15_000);
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(check, 200);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    check();
  });
}
