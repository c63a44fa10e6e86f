// Per-browser preferences: language, theme and sound.

const STORAGE_KEY = "pondcast";

function loadPreferences() {
  try {
    return JSON.parse(localStorage.getItem(STORAGE_KEY));
  } catch {
    return null;
  }
}

export const preferences = { language: null, theme: "auto", sound: false, ...loadPreferences() };

export function savePreferences(changes) {
  Object.assign(preferences, changes);
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(preferences));
  } catch {
    // If storage is blocked, the change lasts until the page is closed.
  }
}
