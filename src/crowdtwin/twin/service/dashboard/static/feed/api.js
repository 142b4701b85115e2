// Requests to the service. Addresses are relative to its root, as in "api/occupancy", and carry the page's `?site=`.

const ROOT = new URL("../../", import.meta.url);
const UNAUTHORISED = 401;

/** The site that this page is about; null where the service has only one. */
export const siteName = new URLSearchParams(location.search).get("site");

/** A refusal. Its message is fit to show; its status is 0 if the service gave no answer. */
class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** The address of a request, a link or a WebSocket. Parameters that are null or empty are left out. */
export function address(path, parameters = {}) {
  const url = new URL(path, ROOT);
  for (const [name, value] of Object.entries({ site: siteName, ...parameters })) {
    if (value != null && value !== "") url.searchParams.set(name, value);
  }
  return url.href;
}

/** The `Response` of a request that succeeded. `options` are those of `fetch`, and `parameters`. */
export async function request(path, { parameters, ...options } = {}) {
  const reply = await fetch(address(path, parameters), options).catch((error) => {
    throw error.name === "AbortError" ? error : new ApiError("The service cannot be reached.", 0);
  });
  if (reply.ok) return reply;
  if (reply.status === UNAUTHORISED) location.assign(signInAddress());
  const { detail } = await reply.json().catch(() => ({}));
  throw new ApiError(typeof detail === "string" ? detail : `The service answered ${reply.status}.`, reply.status);
}

/** The reply's JSON. */
export const get = async (path, parameters, options) => json(await request(path, { parameters, ...options }));

/** Sends `body` as JSON, and gives the reply's JSON. `options.method` may name another method than POST. */
export async function post(path, body = {}, options = {}) {
  const sent = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return json(await request(path, { ...sent, ...options }));
}

const json = (reply) => (reply.status === 204 ? null : reply.json());

/** The sign-in page, which leads back to this one. */
export const signInAddress = () => address("signin", { next: location.pathname + location.search });
