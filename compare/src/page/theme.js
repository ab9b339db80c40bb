// Chooses light or dark before the first paint. Whoever draws in the theme's colours listens for "restyle".
"use strict";
{
  const KEY = "mpiscope-theme";
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  let chosen = null;
  let scrolled = 0;

  // A browser may refuse storage. The choice then lasts as long as the page.
  function withStorage(use) {
    try {
      use(localStorage);
    } catch {}
  }

  const ofSystem = () => (system.matches ? "dark" : "light");

  function apply() {
    root.dataset.theme = root.classList.contains("printing") ? "light" : (chosen ?? ofSystem());
    dispatchEvent(new Event("restyle"));
  }

  withStorage((storage) => (chosen = storage.getItem(KEY)));
  apply();
  system.addEventListener("change", apply);
  addEventListener("click", (event) => {
    if (!event.target.closest?.("#theme")) return;
    const next = root.dataset.theme === "dark" ? "light" : "dark";
    // Switching back to the system's theme means following the system again.
    chosen = next === ofSystem() ? null : next;
    withStorage((storage) => (chosen ? storage.setItem(KEY, chosen) : storage.removeItem(KEY)));
    apply();
  });
  addEventListener("beforeprint", () => {
    scrolled = scrollY;
    root.classList.add("printing");
    apply();
  });
  addEventListener("afterprint", () => {
    root.classList.remove("printing");
    apply();
    scrollTo(0, scrolled);
  });
}
