// What the reader has chosen lives after the address's #, so that a link or a reload shows the same.

let choices = new URLSearchParams();
const followers = new Map();
let isKeyHeld = false;

const addressed = (key) => choices.get(key);

/** A value of null takes the key out. Back undoes a change that `isStep`. */
function setAddress(changes, { isStep = false } = {}) {
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) choices.delete(key);
    else choices.set(key, value);
  }
  // Browsers limit how often a page may change its address, so a held key waits until it is let go.
  if (isKeyHeld) return;
  const fragment = String(choices).replaceAll("%2F", "/").replaceAll("%3A", ":");
  if (fragment === location.hash.slice(1)) return;
  const whole = location.href.replace(/#.*/, "") + (fragment && `#${fragment}`);
  // A sandboxed frame may refuse, and the page works without.
  try {
    history[isStep ? "pushState" : "replaceState"](null, "", whole);
  } catch {}
}

/** `restore` shows what the address says about `element`. It replaces any earlier one for that element. */
const followAddress = (element, restore) => followers.set(element, restore);

function showChoices() {
  followers.forEach((restore) => restore());
  redraw();
}

/** Each page ends by calling this. */
function showAddressed() {
  choices = new URLSearchParams(location.hash.slice(1));
  showChoices();
}

/** A path as one value, with `\/` for a slash within a name, as on the command line. */
const pathKey = (path) => path.map((name) => name.replace(/[\\/]/g, "\\$&")).join("/");

/** Buttons of which one is pressed. Gives a function that tells which. */
function makeSwitch(host, names, changed) {
  const chosen = () => names.find((name) => name === addressed(host.id)) ?? names[0];
  const buttons = names.map((name) => button(name, () => press(name)));
  function press(name) {
    setAddress({ [host.id]: name === names[0] ? null : name });
    restore();
  }
  function restore() {
    buttons.forEach((own, at) => own.setAttribute("aria-pressed", names[at] === chosen()));
    changed();
  }
  show(host, buttons);
  followAddress(host, restore);
  return chosen;
}

function releaseKey() {
  if (!isKeyHeld) return;
  isKeyHeld = false;
  setAddress({});
}

addEventListener("hashchange", showAddressed);
addEventListener("keydown", (event) => (isKeyHeld = event.repeat), true);
addEventListener("keyup", releaseKey);
addEventListener("blur", releaseKey);
