// Asks for this address again with the session, and shows the answer.
// A cookie would save that request, but browsers send cookies to every port of a host.
"use strict";
(async () => {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "auto";
  const session = localStorage.getItem("session");
  if (!session) return location.replace("/sign-in");
  const parsed = new Promise((resume) => addEventListener("DOMContentLoaded", resume));
  let text, response;
  try {
    response = await fetch(location.href, { headers: { "X-Roost-Session": session } });
    text = await response.text();
  } catch {
    [response, text] = [null, "The portal is not answering."];
  }
  await parsed;
  if (response?.status === 401) {
    localStorage.removeItem("session");
    location.replace("/sign-in");
  } else if (response?.headers.get("Content-Type")?.startsWith("text/html")) {
    document.open();
    document.write(text);
    document.close();
  } else {
    document.body.append(Object.assign(document.createElement("pre"), { textContent: text }));
  }
})();
