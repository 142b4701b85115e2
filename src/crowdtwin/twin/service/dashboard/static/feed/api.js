// Requests to the service. Addresses are relative to its root, as in "api/occupancy", and carry the page's `?site=`.

const ROOT = new URL("../../", import.meta.url);
const UNAUTHORISED = 401;
const GATEWAY_ERRORS = [502, 504]; // from a proxy, if they give no cause
const DEADLINE_SECONDS = 10; // after which the service no longer carries out an action
const TIMEOUT_MS = 1000 * (DEADLINE_SECONDS + 2);

let clockOffset = null; // s from this page's clock to the service's

/** With this header, the service keeps its cookie to the path under which a proxy has put it. */
export const PREFIX = { "X-Forwarded-Prefix": ROOT.pathname };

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
    throw error.name === "AbortError" ? error : unanswered(error.name === "TimeoutError");
  });
  const time = reply.headers.get("Crowdtwin-Time");
  if (time) clockOffset = time - performance.now() / 1000;
  if (reply.ok) return reply;
  if (reply.status === UNAUTHORISED) location.assign(signInAddress({ ended: true }));
  const { detail } = await reply.json().catch(() => ({}));
  if (!detail && GATEWAY_ERRORS.includes(reply.status)) throw unanswered(reply.status === 504);
  throw new ApiError(typeof detail === "string" ? detail : `The service answered ${reply.status}.`, reply.status);
}

const unanswered = (isLate) => new ApiError(isLate ? "The service does not answer." : "The service cannot be reached.", 0);

/** The reply's JSON. */
export const get = async (path, parameters, options) => json(await request(path, { parameters, ...options }));

/** Sends `body` as JSON, and gives the reply's JSON. `options.method` may name another method than POST. */
export async function post(path, body = {}, { headers, ...options } = {}) {
  const sent = { method: "POST", headers: { "Content-Type": "application/json", ...headers }, body: JSON.stringify(body) };
  return json(await request(path, { ...sent, ...options }));
}

/** The options of a request that must not be left waiting, as it would be by a service that is frozen. */
export const promptly = () => ({ signal: AbortSignal.timeout(TIMEOUT_MS) });

/** The headers of a request that must not be carried out once the page has given it up. */
export const deadline = () =>
  clockOffset == null ? {} : { "Crowdtwin-Deadline": clockOffset + performance.now() / 1000 + DEADLINE_SECONDS };

const json = (reply) => (reply.status === 204 ? null : reply.json());

/** The sign-in page, which leads back to this one. */
export const signInAddress = (more) => address("signin", { next: location.pathname + location.search, ...more });
