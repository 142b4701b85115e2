// The tabs beside the plan: the sensors' health, what-ifs, and the real controls.

import { html } from "../../vendor/preact-htm.js";
import { Icon } from "../parts/icons.js";
import { Operate } from "./operate.js";
import { Sensors, troubles } from "./sensors.js";
import { WhatIf } from "./what-if.js";

const TOOLS = [
  { id: "sensors", name: "Sensors", icon: "pulse", Panel: Sensors },
  { id: "what-if", name: "What-if", icon: "flask", Panel: WhatIf, needs: "mayTry" },
  { id: "operate", name: "Operate", icon: "operate", Panel: Operate, needs: "mayOperate" },
];
const STEPS = { ArrowLeft: -1, ArrowRight: 1 };

export function Tools({ tool, onTool, ...shared }) {
  const tools = TOOLS.filter(({ needs }) => !needs || shared[needs]);
  const open = tools.find(({ id }) => id === tool) ?? tools[0];
  const trouble = troubles(shared.state, shared.links);

  function onKeyDown({ key }) {
    if (!STEPS[key]) return;
    const { id } = tools.at((tools.indexOf(open) + STEPS[key]) % tools.length);
    onTool(id);
    document.getElementById(`tab-${id}`).focus();
  }

  return html`
    <section class=${`panel tools ${open.id}`} aria-label="Tools">
      <div role="tablist" onKeyDown=${onKeyDown}>
        ${tools.map(
          ({ id, name, icon }) => html`
            <button
              role="tab"
              id=${`tab-${id}`}
              aria-selected=${id === open.id}
              tabindex=${id === open.id ? 0 : -1}
              onClick=${() => onTool(id)}
            >
              <${Icon} name=${icon} /> ${name}
              ${id === "sensors" && trouble > 0 && html`<span class="tally warning" title="Sensors and links in trouble">${trouble}</span>`}
            </button>
          `,
        )}
      </div>
      <div role="tabpanel" aria-labelledby=${`tab-${open.id}`} tabindex="0"><${open.Panel} ...${shared} /></div>
    </section>
  `;
}
