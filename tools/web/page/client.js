// A Holdfast client with no dependencies. Copy it together with api.d.ts.
//
// 2xx means done, 4xx means not done, and anything else means "send the same request again".
// So every call here returns, throws a `Refusal`, or at last throws `NoAnswer`.

/** @import * as Api from "./api.js" */
/** @typedef {Record<string, string | number | null | undefined>} Query */
/**
 * A listing in a reply. Unlike one in a request, it has its id and version, and no field is null.
 * @typedef {{[Field in keyof Api.Listing]: NonNullable<Api.Listing[Field]>}
 *   & {id: string, version: number}} Listing
 */
/** @typedef {Api.Problem & {amount: number, total: number, due: number}} Quote */
/** @typedef {Omit<Api.ListingPage, "items"> & {items: Listing[]}} ListingPage */

const TRIES = 6;
const FIRST_BACKOFF_MS = 250;
/** Longer than the gateway's 30 seconds, so that only a dead connection is abandoned. */
const TIMEOUT_MS = 35_000;
/** Expecting this much gets a request refused, with the real figures and no effect. */
const NO_SUCH_AMOUNT = Number.MAX_SAFE_INTEGER;

/** The request had no effect, and never will. */
export class Refusal extends Error {
  /** @param {Api.Problem} problem */
  constructor(problem) {
    super(problem.detail);
    this.problem = problem;
  }
}

/** The request may or may not have taken effect. Making the same call again is safe. */
export class NoAnswer extends Error {}

export class Holdfast {
  #url;
  #token;
  #fetch;
  /** The idempotency key of each intent that has no answer yet. @type {Map<string, string>} */
  #keys = new Map();

  /** @param {{url?: string, token: () => string | Promise<string>, fetch?: typeof fetch}} options */
  constructor(options) {
    this.#url = options.url ?? "";
    this.#token = options.token;
    this.#fetch = options.fetch ?? fetch.bind(globalThis);
  }

  /** @returns {Promise<Api.Health>} */
  health() {
    return this.#get("/health");
  }

  /** The caller's roles and permissions. @returns {Promise<Api.Me>} */
  me() {
    return this.#get("/me");
  }

  /** @returns {Promise<Api.Wallet>} */
  wallet(customer = "me") {
    return this.#get(path`/wallets/${customer}`);
  }

  /** @param {Query} query @returns {Promise<Api.EntryPage>} */
  entries(query, customer = "me") {
    return this.#get(path`/wallets/${customer}/entries`, query);
  }

  /** @param {string} customer @param {number} amount @returns {Promise<Api.Entry>} */
  charge(customer, amount) {
    return this.#once("POST", path`/wallets/${customer}/charge`, { amount });
  }

  /** @param {Api.TransferRequest} request @returns {Promise<Api.Entry>} */
  spend(request, customer = "me") {
    return this.#once("POST", path`/wallets/${customer}/spend`, request);
  }

  /** @param {Query} query @returns {Promise<ListingPage>} */
  listings(query) {
    return this.#get("/listings", query);
  }

  /** @param {string} id @returns {Promise<Listing>} */
  listing(id) {
    return this.#get(path`/listings/${id}`);
  }

  /** Drafts and unlisted ones too. @param {Query} query @returns {Promise<ListingPage>} */
  staffListings(query) {
    return this.#get("/staff/listings", query);
  }

  /** @param {string} id @returns {Promise<Listing>} */
  staffListing(id) {
    return this.#get(path`/staff/listings/${id}`);
  }

  /** Refused if the id is taken. @param {string} id @param {Api.Listing} listing @returns {Promise<Listing>} */
  createListing(id, listing) {
    return this.#once("PUT", path`/listings/${id}`, listing, { "If-None-Match": "*" });
  }

  /**
   * A listing that has a `version` is refused if it has changed since it was read.
   * @param {string} id @param {Api.Listing} listing @returns {Promise<Listing>}
   */
  putListing(id, listing) {
    return this.#once("PUT", path`/listings/${id}`, listing, ifMatch(listing.version));
  }

  /** @param {string} id @param {Api.ListingPatch} patch @returns {Promise<Listing>} */
  patchListing(id, patch) {
    return this.#once("PATCH", path`/listings/${id}`, patch);
  }

  /**
   * Ends the sale for good, and refunds it in the background. `sales` shows the progress.
   * @param {Listing} listing @returns {Promise<Listing>}
   */
  cancelListing({ id, version }) {
    return this.#send("POST", path`/listings/${id}/cancel`, undefined, ifMatch(version));
  }

  /** Of a `group`, or of some `listings`. @param {Query} query @returns {Promise<Api.AvailabilitySummaryPage>} */
  browse(query) {
    return this.#get("/availability", query);
  }

  /** @param {string} listing @returns {Promise<Api.Availability>} */
  availability(listing, /** @type {Query} */ query = {}) {
    return this.#get(path`/listings/${listing}/availability`, query);
  }

  /** @param {string} listing @returns {Promise<Api.Sales>} */
  sales(listing) {
    return this.#get(path`/listings/${listing}/sales`);
  }

  /** @param {Query} query @returns {Promise<Api.Takings>} */
  takings(query = {}) {
    return this.#get("/takings", query);
  }

  /**
   * @param {Api.LineRequest[]} lines @param {Omit<Api.ReserveRequest, "lines">} [options]
   * @returns {Promise<Api.Reservation>}
   */
  reserve(lines, options) {
    return this.#once("POST", "/reservations", { lines, ...options });
  }

  /** @param {string} id @returns {Promise<Api.Reservation>} */
  reservation(id) {
    return this.#get(path`/reservations/${id}`);
  }

  /** @param {Query} query @returns {Promise<Api.ReservationPage>} */
  reservations(query) {
    return this.#get("/reservations", query);
  }

  /**
   * Refused if the hold has changed since it was read, in another window for instance.
   * @param {Api.Reservation} hold @param {Api.LineRequest[]} lines
   * @returns {Promise<Api.Reservation>}
   */
  replaceLines({ id, version }, lines) {
    return this.#send("PUT", path`/reservations/${id}/lines`, { lines }, ifMatch(version));
  }

  /**
   * Gives a booking these lines in place of its own, unless it has changed since it was read.
   * @param {Api.Reservation} booking @param {Api.LinesRequest} request
   * @returns {Promise<Api.Reservation>}
   */
  change({ id, version }, request) {
    return this.#once("PUT", path`/reservations/${id}/lines`, request, ifMatch(version));
  }

  /**
   * What that change would lead to: its `total`, what is then `due`, and the `amount` going back.
   * @param {Api.Reservation} booking @param {Api.LinesRequest} request
   */
  quoteChange(booking, request) {
    return quote(this.change(booking, { ...request, expected_total: NO_SUCH_AMOUNT }));
  }

  /** @param {Api.Reservation} booking @returns {Promise<Api.Reservation>} */
  discardChange({ id, version }) {
    return this.#send("DELETE", path`/reservations/${id}/change`, undefined, ifMatch(version));
  }

  /** @param {string} id @param {Api.ReservationPatch} patch @returns {Promise<Api.Reservation>} */
  patchReservation(id, patch) {
    return this.#send("PATCH", path`/reservations/${id}`, patch);
  }

  /** @param {string} id @param {string} expires_at @returns {Promise<Api.Reservation>} */
  extend(id, expires_at) {
    return this.#send("POST", path`/reservations/${id}/extend`, { expires_at });
  }

  /**
   * Pays what the customer saw to be due, or nothing. Paying twice changes nothing, so no key.
   * @param {Api.Reservation} hold @param {Pick<Api.PayRequest, "card" | "external" | "memo">} [how]
   * @returns {Promise<Api.Reservation>}
   */
  pay({ id, due }, how) {
    return this.#send("POST", path`/reservations/${id}/pay`, { expected_total: due, ...how });
  }

  /**
   * Pays a deposit, a balance or a pending change.
   * @param {string} id @param {Api.PayRequest & {amount: number}} request
   * @returns {Promise<Api.Reservation>}
   */
  payPart(id, request) {
    return this.#once("POST", path`/reservations/${id}/pay`, request);
  }

  /** @param {string} id @returns {Promise<Api.Reservation>} */
  cancel(id) {
    return this.#send("POST", path`/reservations/${id}/cancel`);
  }

  /**
   * With `lines` left out, everything that is left. With none, money alone.
   * @param {string} id @param {Api.RefundLine[]} [lines]
   * @param {Omit<Api.RefundRequest, "lines"> & {version?: number}} options
   * @returns {Promise<Api.Reservation>}
   */
  refund(id, lines, { version, ...options } = {}) {
    const request = { lines, ...options };
    return this.#once("POST", path`/reservations/${id}/refund`, request, ifMatch(version));
  }

  /**
   * The `amount` that such a refund would return.
   * @param {string} id @param {Api.RefundLine[]} [lines] @param {Parameters<Holdfast["refund"]>[2]} [options]
   */
  quoteRefund(id, lines, options) {
    return quote(this.refund(id, lines, { ...options, expected_amount: NO_SUCH_AMOUNT }));
  }

  /** @param {string} id @param {string} line @returns {Promise<Api.Redeemed>} */
  redeem(id, line) {
    return this.#once("POST", path`/reservations/${id}/redeem`, { line });
  }

  /** @param {string} id @param {Query} query @returns {Promise<Api.PassPage>} */
  passes(id, query = {}) {
    return this.#get(path`/reservations/${id}/passes`, query);
  }

  /** The old codes stop working. @param {string} id @returns {Promise<Api.PassPage>} */
  reissuePasses(id) {
    return this.#once("POST", path`/reservations/${id}/passes`, {});
  }

  /**
   * Wait for one scan before sending the next: two of one code at once would count as one intent.
   * @param {string} listing @param {Api.ScanRequest} request @returns {Promise<Api.Scan>}
   */
  scan(listing, request) {
    return this.#once("POST", path`/listings/${listing}/scan`, request);
  }

  /** @param {string} listing @param {Api.LineRequest} [line] @returns {Promise<Api.Ticket>} */
  joinQueue(listing, line) {
    return this.#send("POST", path`/listings/${listing}/queue`, { line });
  }

  /** @param {string} listing @returns {Promise<Api.Ticket>} */
  leaveQueue(listing) {
    return this.#send("DELETE", path`/listings/${listing}/queue`);
  }

  /**
   * The caller's ticket until it lapses, polled at the pace that the server sets.
   * @param {string} listing @param {AbortSignal} signal @returns {AsyncGenerator<Api.Ticket>}
   */
  async *watchQueue(listing, signal) {
    while (!signal.aborted) {
      /** @type {Api.Ticket} */
      const ticket = await this.#get(path`/listings/${listing}/queue`);
      if (signal.aborted) return;
      yield ticket;
      if (ticket.status === "lapsed") return;
      await sleep(ticket.poll_after_seconds * 1000);
    }
  }

  /** @template T @param {string} target @param {Query} query @returns {Promise<T>} */
  #get(target, query = {}) {
    const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
    const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
    return this.#send("GET", given.length ? `${target}?${search}` : target);
  }

  /**
   * One key per intent. Until a request has its answer, the same request is the same intent: a
   * resend, a double click or another try after `NoAnswer`. It is a new one only afterwards.
   * @template T @param {string} method @param {string} target @param {object} body
   * @param {Record<string, string>} [headers] @returns {Promise<T>}
   */
  async #once(method, target, body, headers) {
    const intent = JSON.stringify([method, target, body]);
    const key = this.#keys.get(intent) ?? crypto.randomUUID();
    const settle = () => this.#keys.get(intent) === key && this.#keys.delete(intent);
    this.#keys.set(intent, key);
    try {
      /** @type {T} */
      const done = await this.#send(method, target, body, { ...headers, "Idempotency-Key": key });
      settle();
      return done;
    } catch (error) {
      if (error instanceof Refusal) settle();
      throw error;
    }
  }

  /**
   * @template T @param {string} method @param {string} target @param {object} [body]
   * @param {Record<string, string>} [headers] @returns {Promise<T>}
   */
  async #send(method, target, body, headers) {
    for (let tries = 1; ; tries++) {
      const response = await this.#fetch(this.#url + target, {
        method,
        headers: {
          Authorization: `Bearer ${await this.#token()}`,
          "Content-Type": "application/json",
          ...headers,
        },
        body: JSON.stringify(body),
        cache: "no-cache",
        signal: AbortSignal.timeout(TIMEOUT_MS),
      }).catch(() => undefined);
      const reply = await response?.json().catch(() => undefined);

      if (response?.ok && reply) return reply;
      // The gateway throttles with 429, and its other refusals have no `code` or `detail`.
      const status = response?.status ?? 0;
      if (status >= 400 && status < 500 && status !== 429) {
        throw new Refusal({ status, code: "unknown", detail: `status ${status}`, ...reply });
      }
      if (tries === TRIES) throw new NoAnswer(`${method} ${target} has no answer`);

      // The jitter keeps a crowd that was turned away together from coming back together.
      const backoffMs = FIRST_BACKOFF_MS * 2 ** (tries - 1) * (0.5 + Math.random() / 2);
      await sleep((Number(response?.headers.get("Retry-After")) || 0) * 1000 + backoffMs);
    }
  }
}

/** @param {number | null} [version] @returns {Record<string, string>} */
function ifMatch(version) {
  return version ? { "If-Match": `"${version}"` } : {};
}

/** @param {Promise<unknown>} refused @returns {Promise<Quote>} */
async function quote(refused) {
  const error = await refused.catch((error) => error);
  if (!(error instanceof Refusal) || error.problem.code !== "price_changed") throw error;
  return /** @type {Quote} */ (error.problem);
}

/** Every item of a list.
 * @template T @param {(cursor?: string) => Promise<{items: T[], next: string | null}>} page */
export async function all(page) {
  let { items, next } = await page();
  while (next) {
    const following = await page(next);
    items = items.concat(following.items);
    next = following.next;
  }
  return items;
}

/** @param {Api.Seat} seat */
export function seatKey({ section, row, seat }) {
  return JSON.stringify([section, row, seat]);
}

/** The request that asks for what a line has, less what was refunded.
 * @param {Api.Line} line @returns {Api.LineRequest} */
export function asRequest({ listing, rate, metadata, seats, check_in, check_out, ...line }) {
  const gone = new Set(line.refunded?.seats?.map(seatKey));
  if (seats)
    return { listing, rate, metadata, seats: seats.filter((it) => !gone.has(seatKey(it))) };
  const quantity = line.quantity - (line.refunded?.quantity ?? 0);
  return { listing, rate, metadata, quantity, check_in, check_out };
}

/** Percent-encodes what it is given. @param {TemplateStringsArray} text @param {string[]} ids */
export function path(text, ...ids) {
  return String.raw(text, ...ids.map(encodeURIComponent));
}

/** @param {number} ms */
export function sleep(ms) {
  return new Promise((wake) => setTimeout(wake, ms));
}
