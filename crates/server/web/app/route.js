// The query says what the page shows, so every view can be linked to and the Back button works.

/** @returns {Route} */
export const currentRoute = () => Object.fromEntries(new URLSearchParams(location.search));

/** An address within the current project, unless `route` names another. @param {Route} route */
export function link(route) {
  const pairs = Object.entries({ project: currentRoute().project, ...route });
  return `/?${new URLSearchParams(pairs.flatMap(([name, value]) => (value ? [[name, value]] : [])))}`;
}

export const NO_PANEL = { thread: undefined, task: undefined, subject_ref: undefined };

/** The current view, with this thread beside it or with none. @param {Route} thread */
export const panelLink = (thread) => link({ ...currentRoute(), ...NO_PANEL, ...thread });

/** @param {string} url */
export function go(url) {
  history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Another project, like another page, is loaded afresh. @param {MouseEvent} event */
export function followInPlace(event) {
  const anchor = event.target instanceof Element ? event.target.closest("a") : null;
  if (!anchor || anchor.target || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey)
    return;
  const url = new URL(anchor.href);
  const project = url.searchParams.get("project") ?? undefined;
  if (url.origin !== location.origin || url.pathname !== "/" || project !== currentRoute().project)
    return;
  event.preventDefault();
  go(url.href);
}
