// A field for each of the model's features.
//
// No field is checked against the manifest before sending: a server could declare most answers
// invalid, and learn the true one from whether a query arrives.

import type { Cell, Feature, Row } from "silentwood";

import { make, named } from "./dom.js";

interface Field {
  control: HTMLElement;
  read: () => Cell;
}

/** Fills `parent`, and returns what reads the row. */
export function buildForm(parent: HTMLElement, features: readonly Feature[]): () => Row {
  const fields = features.map((feature) => ({ ...fieldFor(feature), feature }));
  const label = ({ feature, control }: (typeof fields)[number]) =>
    make("label", {}, named(feature.name), feature.isRequired ? " (needed)" : "", control);
  parent.replaceChildren(...fields.map(label));
  return () => Object.fromEntries(fields.map(({ feature, read }) => [feature.name, read()]));
}

function fieldFor({ kind, categories, takesOtherNames }: Feature): Field {
  if (kind === "number") {
    const control = make("input", { type: "number", step: "any", placeholder: "unknown" });
    return { control, read: () => control.valueAsNumber };
  }
  if (categories.length === 0) {
    const control = make("input", { placeholder: "unknown", autocapitalize: "off" });
    return { control, read: () => control.value || null };
  }
  const control = make("select", {}, make("option", {}, "(unknown)"));
  for (const name of categories) control.append(make("option", {}, name));
  if (takesOtherNames) control.append(make("option", {}, "(none of these)"));
  const cells = [null, ...categories, crypto.getRandomValues(new Uint32Array(4)).join()];
  return { control, read: () => cells[control.selectedIndex] };
}
