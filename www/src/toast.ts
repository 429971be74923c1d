import { button, byId, element, signButton } from "./dom";

const VISIBLE_MILLISECONDS = 20_000;
const MOST_TOASTS = 3;

/** A passing message at the foot of the page. With `undo`, it offers to take back what it reports. */
export function toast(message: string, undo?: () => void): void {
  const shown = element("div", { className: "toast" }, element("span", {}, message));
  const close = () => shown.remove();
  if (undo) {
    shown.append(
      button("Undo", () => {
        close();
        undo();
      }),
    );
  }
  shown.append(signButton("×", "Dismiss", close));
  const toasts = byId("toasts", HTMLElement);
  toasts.append(shown);
  if (toasts.childElementCount > MOST_TOASTS) toasts.firstElementChild?.remove();
  setTimeout(close, VISIBLE_MILLISECONDS);
}
