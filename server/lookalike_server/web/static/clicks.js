// Keeps each click on the element that the user aimed at, while the page changes around it.

const LONGEST_PRESS_MS = 1500; // Menus and drags can swallow the release.

let press = null;

/** Resolves once the click in progress, if any, has been handled. A press ends typing, and so starts a search. */
export const clickEnded = () => press?.promise;

function start() {
  const own = (press = Promise.withResolvers());
  setTimeout(own.resolve, LONGEST_PRESS_MS);
}

/** The second click of a double click would act on whatever the first has brought under the pointer. */
function dropRepeat(event) {
  if (event.detail < 2 || !event.target.closest("#results, #like, #values, #conditions, #details")) return;
  if (event.target.matches("input")) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("mousedown", start, true);
addEventListener("mouseup", () => press && setTimeout(press.resolve), true);
addEventListener("click", dropRepeat, true);
