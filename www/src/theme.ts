const THEME_KEY = "basalt.theme";

/** The page follows the system's light or dark setting until `toggle` is pressed. */
export function setUpTheme(toggle: HTMLButtonElement): void {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const chosen = localStorage.getItem(THEME_KEY);
  if (chosen) dataset.theme = chosen;
  const isDark = () => (dataset.theme ? dataset.theme === "dark" : system.matches);
  const relabel = () => {
    toggle.ariaLabel = toggle.title = isDark() ? "Light theme" : "Dark theme";
  };
  toggle.onclick = () => {
    dataset.theme = isDark() ? "light" : "dark";
    localStorage.setItem(THEME_KEY, dataset.theme);
    relabel();
  };
  system.onchange = relabel;
  relabel();
}
