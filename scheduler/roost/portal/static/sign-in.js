"use strict";
{
  const part = (id) => document.getElementById(id);
  let link = "";

  function offer(secret) {
    link = secret;
    part("with-link").hidden = !link;
    part("without-link").hidden = Boolean(link);
    if (link) part("sign-in").focus();
  }

  function take() {
    if (location.pathname !== "/sign-in") return;
    offer(location.hash.slice(1));
    history.replaceState(null, "", "/sign-in");
  }

  part("sign-in").addEventListener("click", async ({ target }) => {
    target.disabled = true;
    try {
      const session = await roost.json("/sign-in", { method: "POST", body: new URLSearchParams({ link }) });
      localStorage.setItem("session", session.secret);
      location.replace("/");
    } catch (error) {
      part("problem").textContent = `${error.message[0].toUpperCase()}${error.message.slice(1)}.`;
      part("problem").hidden = false;
      if (error.status === 401) offer("");
    }
    target.disabled = false;
  });
  addEventListener("hashchange", take);
  take();
}
