// Calls to the heagg process that served this page.

// The secret comes after the "#", which a browser never sends, and stays with this tab.
function takeSecret() {
  if (!location.hash) return;
  sessionStorage.setItem("secret", location.hash.slice(1));
  history.replaceState(null, "", "/");
}
takeSecret();
addEventListener("hashchange", () => {
  takeSecret();
  location.reload();
});

export class Failure extends Error {
  constructor(message, hint, status) {
    super(message);
    Object.assign(this, { hint, status });
  }
}

export async function call(name, body, query = {}) {
  const isRaw = body instanceof Blob || body instanceof Uint8Array;
  let response, answer;
  try {
    response = await fetch(`/api/${name}?${new URLSearchParams(query)}`, {
      method: "POST",
      cache: "no-store",
      headers: { Authorization: `Bearer ${sessionStorage.getItem("secret")}` },
      body: isRaw ? body : JSON.stringify(body),
    });
    answer = await response.json();
  } catch {
    if (response) throw new Failure("heagg failed", "its log has the cause", response.status);
    throw new Failure("heagg is not answering", "is it still running?", 0);
  }
  if (response.ok) return answer;
  const hint = response.status === 401 ? "open the link that heagg gave at its start" : answer.hint;
  throw new Failure(answer.error, hint, response.status);
}

export const byId = (id) => document.getElementById(id);
export const sleep = (seconds) => new Promise((wake) => setTimeout(wake, 1000 * seconds));
export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
