// A CSV file in, and the same rows with their results out.

import Papa from "papaparse";
import type { Manifest, Prediction, TextTable, Unreadable } from "silentwood";

/** Text that a spreadsheet would run. A signed number is none. */
const FORMULA = /^\s*(?:[=@]|[+-](?![\d.,]*(?:e[+-]?\d+)?\s*$))/i;

/** What is refused here follows from the file alone, never from the manifest. */
export async function readCsv(file: File): Promise<TextTable> {
  // Unlike `File.text`, this follows a byte-order mark.
  const text = await new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(new Error("the file cannot be read; choose it again"));
    reader.readAsText(file);
  });
  if (text.includes("\uFFFD") || text.includes("\0")) {
    throw new Error("the file is not text in UTF-8; save it as CSV UTF-8");
  }
  const lines = text.replace(/\r\n?/g, "\n").replace(/^sep=.\n/, "");
  const { data, errors, meta } = Papa.parse<string[]>(lines, {
    delimitersToGuess: ["\t", ";", "|", ","],
    skipEmptyLines: true,
  });
  const fault = errors.find((error) => error.type === "Quotes");
  if (fault)
    throw new Error(`line ${(fault.row ?? 0) + 1} has a stray quote; close it, or write "" for "`);
  const [header, ...rows] = data.filter((cells) => cells.length > 1 || cells[0]?.trim());
  if (!header || rows.length === 0)
    throw new Error("the file has no rows; it needs a header, and a line for each row");
  return { header, rows, separator: meta.delimiter };
}

/** Rows beyond the results keep their lines, and say so. */
export function writeCsv(
  table: TextTable,
  { outputs }: Manifest,
  results: (Prediction | Unreadable)[],
): Blob {
  const lines = table.rows.map((cells, at) => {
    const result = results[at] ?? { error: "not scored" };
    const found =
      result.error === undefined
        ? [...result.margins, ...result.probabilities, ...result.values, result.label]
        : [];
    const surplus = cells.slice(table.header.length);
    const own = table.header.map((_, column) => cells[column]);
    return [...own, ...outputs.map((_, column) => found[column]), result.error, ...surplus];
  });
  const header = [
    ...table.header.map((name) => (outputs.includes(name) ? `input_${name}` : name)),
    ...outputs,
    "error",
  ];
  const text = Papa.unparse([header, ...lines], { escapeFormulae: FORMULA });
  // The mark tells a spreadsheet that this is UTF-8.
  return new Blob(["\uFEFF", text, "\r\n"], { type: "text/csv" });
}
