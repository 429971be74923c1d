/** The page follows the system's light or dark setting until `toggle` is pressed. */
export function setUpTheme(toggle: HTMLButtonElement): void {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const isDark = () => (dataset.theme ? dataset.theme === "dark" : system.matches);
  const relabel = () => {
    toggle.textContent = isDark() ? "Light theme" : "Dark theme";
  };
  toggle.onclick = () => {
    dataset.theme = isDark() ? "light" : "dark";
    relabel();
  };
  system.onchange = relabel;
  relabel();
}
