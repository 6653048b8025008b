// One row's result and its reasons.

import type { Client, Explanation, Manifest, Prediction } from "silentwood";

import { make, named } from "./dom.js";

/** In each direction. */
const MOST_REASONS = 6;

const number = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 6 });
const percent = new Intl.NumberFormat(undefined, { style: "percent", minimumFractionDigits: 2 });
const signed = new Intl.NumberFormat(undefined, {
  signDisplay: "always",
  maximumSignificantDigits: 3,
});

interface Bar {
  name: string;
  /** From -1 to 1. */
  length: number;
  text: string;
}

export function resultOf(
  { classes }: Manifest,
  { label, probabilities, values, margins }: Prediction,
): Node[] {
  const numbers = (values.length > 0 ? values : margins)
    .map((value) => number.format(value))
    .join("; ");
  const nodes: Node[] = [make("p", { className: "headline" }, "Result: ", named(label ?? numbers))];
  if (probabilities.length > 0) {
    const bar = (length: number, at: number) => ({
      name: classes[at] ?? `${at}`,
      length,
      text: percent.format(length),
    });
    nodes.push(make("h3", {}, "Probabilities"), chart(probabilities.map(bar)));
  } else if (label !== undefined && numbers) {
    nodes.push(make("p", {}, `Score: ${numbers}`));
  }
  return nodes;
}

export async function reasonsOf(
  client: Client,
  explanation: Explanation,
  label?: string,
): Promise<Node[]> {
  const count = Math.min(MOST_REASONS, client.manifest.features.length);
  const towards = await client.reasons(explanation, { towards: label ?? "0" }, count);
  const against = await client.reasons(explanation, { awayFrom: label ?? "0" }, count);
  const reasons = [...towards, ...against.map(({ feature, push }) => ({ feature, push: -push }))];
  reasons.sort((a, b) => Math.abs(b.push) - Math.abs(a.push));
  const strongest = Math.abs(reasons[0]?.push ?? 1);
  const bars = reasons.map(({ feature, push }) => ({
    name: feature,
    length: push / strongest,
    text: signed.format(push),
  }));
  const title =
    label === undefined
      ? "raised (+) or lowered (−) it"
      : "spoke for (+) or against (−) this result";
  return [make("h3", {}, `What ${title}`), chart(bars)];
}

/** A table, so that a screen reader has the numbers too. */
function chart(bars: Bar[]): HTMLElement {
  const row = ({ name, length, text }: Bar) => {
    const bar = make("div", { className: length < 0 ? "bar against" : "bar" });
    bar.style.width = `${100 * Math.min(1, Math.abs(length))}%`;
    return make(
      "tr",
      {},
      make("th", { scope: "row" }, named(name)),
      make("td", {}, bar),
      make("td", {}, text),
    );
  };
  return make("table", {}, ...bars.map(row));
}
