// The page: one site's live view, or the overview of several.

import { html, render } from "./vendor/preact-htm.js";
import { siteName } from "./feed/api.js";
import { usePolled } from "./hooks.js";
import { LiveView } from "./panels/live-view.js";
import { Overview, UnknownSite } from "./panels/sites.js";

const SITES_EVERY = 3; // s
const SESSION_EVERY = 60;

function App() {
  const sites = usePolled("api/sites", SITES_EVERY);
  const session = usePolled("api/session", SESSION_EVERY).value ?? { may: [] };
  if (!siteName && !sites.value && !sites.error) return null;
  if (!siteName && sites.value?.length > 1) return html`<${Overview} sites=${sites} session=${session} />`;
  if (siteName && sites.value?.every(({ name }) => name !== siteName)) return html`<${UnknownSite} />`;
  return html`<${LiveView} sites=${sites.value ?? []} session=${session} />`;
}

render(html`<${App} />`, document.body);
