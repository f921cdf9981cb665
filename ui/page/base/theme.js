// Light or dark: the system's choice, until the user makes one.

const system = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

function apply() {
  const theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
  document.documentElement.dataset.theme = theme;
  dispatchEvent(new Event("themechange"));
}

export function toggleTheme() {
  if (isDark() !== system.matches) localStorage.removeItem("theme");
  else localStorage.setItem("theme", isDark() ? "light" : "dark");
  apply();
}

system.addEventListener("change", apply);
apply();
