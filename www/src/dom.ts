import { messageOf } from "./format";

type Properties<Tag extends keyof HTMLElementTagNameMap> = Partial<
  Omit<HTMLElementTagNameMap[Tag], "innerHTML" | "outerHTML" | "style">
>;

/** Builds an element. Strings become text nodes, so nothing from a file or a query can become markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Properties<Tag> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

export function button(label: string, onclick: () => void, properties: Properties<"button"> = {}): HTMLButtonElement {
  return element("button", { type: "button", onclick, ...properties }, label);
}

export function byId<Kind extends HTMLElement>(id: string, kind: new () => Kind): Kind {
  const found = document.getElementById(id);
  if (found instanceof kind) return found;
  throw new Error(`The page has no ${kind.name} with the id ${id}.`);
}

/** A button that shows a sign, and says in words what it does. */
export function signButton(sign: string, label: string, onclick: () => void): HTMLButtonElement {
  return button(sign, onclick, { className: "quiet sign", ariaLabel: label, title: label });
}

export function select(label: string, choices: [value: string, text: string][], chosen: string): HTMLSelectElement {
  const options = choices.map(([value, text]) => new Option(text, value, false, value === chosen));
  return element("select", { ariaLabel: label }, ...options);
}

export function failure(error: unknown): HTMLElement {
  return element("p", { className: "error", role: "alert" }, messageOf(error));
}

/** A bar that fills `fraction` of its track. */
export function meter(fraction: number): HTMLElement {
  const bar = element("span", { className: "meter", ariaHidden: "true" });
  bar.style.setProperty("--fraction", String(fraction || 0));
  return bar;
}

export function download(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  element("a", { href, download: name }).click();
  // The browser reads the address some time after the click.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Calls `receive` with each file that the user picks in `input`. */
export function onFilesPicked(input: HTMLInputElement, receive: (file: File) => void): void {
  input.onchange = () => {
    for (const file of input.files ?? []) receive(file);
    // Otherwise picking the same file again would be no change.
    input.value = "";
  };
}
