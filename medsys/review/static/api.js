// Talking to the server.

const token = new URLSearchParams(location.search).get("token") ?? "";

/** @param {string} path @param {Record<string, any>} [query] */
export function address(path, query = {}) {
  return `${path}?${new URLSearchParams({ ...query, token })}`;
}

/** @param {string} path @param {Record<string, any>} [query] @param {RequestInit} [options] */
async function request(path, query, options) {
  const response = await fetch(address(path, query), options).catch(() => null);
  if (!response || response.status === 403) {
    throw new Error("medsys serve has stopped. Start it again and open the address that it prints");
  }
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: "the server failed; its terminal says why" }));
  throw new Error(detail[0]?.msg ?? detail);
}

/** @param {string} path @param {Record<string, any>} [query] @param {RequestInit} [options] */
export async function ask(path, query, options) {
  return (await request(path, query, options)).json();
}

/** @param {string} path @param {Record<string, any>} [query] @param {object} [data] */
export function post(path, query, data) {
  const headers = { "Content-Type": "application/json" };
  return ask(path, query, { method: "POST", body: JSON.stringify(data), headers });
}

/** A plain link would fail unexplained. @param {string} name */
export async function download(name) {
  const href = URL.createObjectURL(await (await request(name)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
