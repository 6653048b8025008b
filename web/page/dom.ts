// The only way in which the page makes elements. Strings become text, never markup.

export function find<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** A server's name for something, which cannot turn the text around it from right to left. */
export function named(name: string): HTMLElement {
  return make("bdi", {}, name);
}

/** Runs `work` for each submission but those that come while it runs, and shows its error. */
export function onSubmit(formId: string, errorId: string, work: () => Promise<void>): void {
  const form = find(formId);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    find(errorId).textContent = "";
    work()
      .catch((error: Error) => (find(errorId).textContent = sentence(error.message)))
      .finally(() => (form.ariaBusy = "false"));
  });
}

export function sentence(message: string): string {
  const isAddress = message.startsWith("ws");
  return `${isAddress ? message[0] : message[0]?.toUpperCase()}${message.slice(1)}.`;
}
