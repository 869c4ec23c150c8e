// Requests the dashboard's data, and keeps it up to date.

const POLL_MILLISECONDS = 1000;
const MAX_CACHED_VIEWS = 20;
const FORBIDDEN = 403;

/** @type {Map<string, any>} The latest data of each view, so that Back shows it at once. */
const cachedViews = new Map();

const credentials = {
  /** The key from the link of `fusebox ui`, which can only read. */
  linkKey: "",
  /** The secret for actions, or an operator's token. It is kept only in memory. */
  secret: "",
};

class RequestError extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Moves the key from the URL into storage, so that the URL of each view works in a new tab. */
function takeLinkKey() {
  const key = /^#key=(\w+)$/.exec(location.hash)?.[1];
  if (key) history.replaceState(null, "", "#");
  try {
    if (key) localStorage.setItem("key", key);
    credentials.linkKey = localStorage.getItem("key") ?? "";
  } catch {
    // The browser blocks storage, so the key lasts until the page is reloaded.
    credentials.linkKey = key ?? credentials.linkKey;
  }
}

/** @param {string} route @param {Record<string, string>} query @param {object} [body] */
async function request(route, query, body, token = credentials.secret || credentials.linkKey) {
  const response = await fetch(`ui/api/${route}?${new URLSearchParams(query)}`, {
    method: body ? "POST" : "GET",
    // A header cannot hold any other character, and no valid token has one.
    headers: { Authorization: `Bearer ${token.replace(/[^ -~]/g, "?")}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new RequestError("cannot reach Fusebox", 0);
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({ error: `the server answered with the status ${response.status}` }));
  throw new RequestError(error, response.status);
}

/**
 * Loads a view's data again and again, while the page is visible. `load` gets the data that it last returned.
 * @template Data
 * @param {string} view @param {(known: Data | undefined) => Promise<Data>} load
 * @returns {{ data: Data | undefined, error: RequestError | null }}
 */
function useLive(view, load) {
  const [{ error }, setState] = useState({ error: /** @type {RequestError | null} */ (null) });
  useEffect(() => {
    let [timer, latestRound] = [0, 0];
    async function refresh() {
      clearTimeout(timer);
      const [round, started] = [++latestRound, performance.now()];
      const outcome = await load(cachedViews.get(view)).then((data) => ({ data, error: null }), (error) => ({ data: null, error }));
      if (round !== latestRound) return;
      if (outcome.data) {
        cachedViews.delete(view);
        cachedViews.set(view, outcome.data);
        [...cachedViews.keys()].slice(0, -MAX_CACHED_VIEWS).forEach((oldest) => cachedViews.delete(oldest));
      }
      setState({ error: outcome.error });
      // A view that is slow to load must leave the host time for the agents' hooks.
      if (!document.hidden) timer = setTimeout(refresh, Math.max(POLL_MILLISECONDS, 3 * (performance.now() - started)));
    }
    const listeners = new AbortController();
    for (const name of ["refresh", "visibilitychange"]) addEventListener(name, refresh, { signal: listeners.signal });
    refresh();
    return () => {
      latestRound = -1;
      clearTimeout(timer);
      listeners.abort();
    };
  }, [view]);
  return { data: cachedViews.get(view), error };
}

const refreshNow = () => dispatchEvent(new Event("refresh"));
