// OpenID Connect's code flow, with PKCE. Tokens live in this tab's sessionStorage, which outlasts
// a reload but not the tab.

import { NoAnswer } from "../client.js";
import { Mistake } from "../words.js";

/**
 * @typedef {object} Provider
 * @property {string} issuer
 * @property {string} client_id
 * @property {string} scope
 * @property {string} authorization_endpoint
 * @property {string} token_endpoint
 * @property {string?} revocation_endpoint
 * @property {string?} end_session_endpoint
 */
/** @typedef {{access_token: string, id_token?: string, refresh_token?: string}} Tokens */
/** @typedef {{bearer: string, renewAt: number, refresh?: string, name: string}} Session */
/** @typedef {{state: string, nonce: string, verifier: string, hash: string}} Attempt */

/** A token is renewed once this share of its life has passed. */
const RENEW_AFTER = 0.8;
const TIMEOUT_MS = 15_000;
/** The callback address that the provider must know. */
export const HERE = location.origin + location.pathname;

/** Fires `ended` when the provider will give no further token. */
export class SignIn extends EventTarget {
  #provider;
  /** @type {Promise<Session> | undefined} */
  #renewal;

  /** @param {Provider} provider */
  constructor(provider) {
    super();
    this.#provider = provider;
  }

  /** Who is signed in, if anyone. */
  get name() {
    return this.#session?.name;
  }

  /** Leaves for the provider's page. */
  async begin() {
    const { authorization_endpoint, client_id, scope } = this.#provider;
    const attempt = { state: random(), nonce: random(), verifier: random(), hash: location.hash };
    this.#store("attempt", attempt);
    const digest = await crypto.subtle.digest(
      "SHA-256",
      new TextEncoder().encode(attempt.verifier),
    );
    go(authorization_endpoint, {
      response_type: "code",
      client_id,
      scope,
      redirect_uri: HERE,
      state: attempt.state,
      nonce: attempt.nonce,
      code_challenge: base64url(new Uint8Array(digest)),
      code_challenge_method: "S256",
    });
  }

  /** Completes a sign-in, if the provider has just sent the browser back here. */
  async finish() {
    const answer = new URLSearchParams(location.search);
    const [code, error] = [answer.get("code"), answer.get("error")];
    if (!code && !error) return;
    /** @type {Attempt | undefined} */
    const attempt = this.#stored("attempt");
    this.#store("attempt", undefined);
    history.replaceState(null, "", HERE + (attempt?.hash ?? ""));

    if (attempt && error) {
      throw new Mistake(`The sign-in was refused: ${answer.get("error_description") ?? error}`);
    }
    if (!attempt || !code || answer.get("state") !== attempt.state) {
      throw new Mistake("That sign-in was not started in this tab. Please sign in again.");
    }
    const grant = { grant_type: "authorization_code", code, redirect_uri: HERE };
    const tokens = await this.#request({ ...grant, code_verifier: attempt.verifier });
    // The ID token came straight from the provider over TLS, which stands in for its signature.
    const identity = claimsOf(tokens?.id_token);
    const { issuer, client_id } = this.#provider;
    const isOurs = identity?.iss === issuer && [identity.aud].flat().includes(client_id);
    const session = tokens && isOurs && identity.nonce === attempt.nonce && sessionOf(tokens);
    if (!session)
      throw new Mistake("The provider gave no token for this sign-in. Please try again.");
    this.#store("session", session);
  }

  async token() {
    const session = this.#session;
    if (session && Date.now() < session.renewAt) return session.bearer;
    // A refresh token may be good only once, so calls share a renewal.
    this.#renewal ??= this.#renew(session).finally(() => {
      this.#renewal = undefined;
    });
    return (await this.#renewal).bearer;
  }

  /** Signs out here and at the provider, lest the next person at this device walk straight in. */
  async end() {
    const { client_id, revocation_endpoint, end_session_endpoint } = this.#provider;
    const token = this.#session?.refresh;
    this.#store("session", undefined);
    if (token && revocation_endpoint) {
      await post(revocation_endpoint, { token, client_id }).catch(() => undefined);
    }
    // Cognito has its own name for the address. No `id_token_hint`: it would put a token in a URL.
    const back = { client_id, post_logout_redirect_uri: HERE, logout_uri: HERE };
    if (end_session_endpoint) go(end_session_endpoint, back);
    else location.assign(HERE);
  }

  /** @param {Session} [old] */
  async #renew(old) {
    const refresh_token = old?.refresh;
    const tokens =
      refresh_token && (await this.#request({ grant_type: "refresh_token", refresh_token }));
    const session = tokens && this.#session && sessionOf(tokens, old);
    this.#store("session", session || undefined);
    if (session) return session;
    this.dispatchEvent(new Event("ended"));
    throw new Mistake("Your sign-in has ended.");
  }

  /** Gives nothing if the provider refuses.
   * @param {Record<string, string>} grant @returns {Promise<Tokens | undefined>} */
  async #request(grant) {
    const { token_endpoint, client_id } = this.#provider;
    const reply = await post(token_endpoint, { ...grant, client_id }).catch(() => undefined);
    if (!reply || reply.status >= 500 || reply.status === 429) throw new NoAnswer(token_endpoint);
    return reply.ok ? reply.json() : undefined;
  }

  /** @returns {Session | undefined} */
  get #session() {
    return this.#stored("session");
  }

  /** Consoles for two stacks may share an origin, so a name includes the client. @param {string} name */
  #stored(name) {
    return (
      JSON.parse(sessionStorage.getItem(`${this.#provider.client_id} ${name}`) ?? "null") ??
      undefined
    );
  }

  /** @param {string} name @param {object | undefined} value */
  #store(name, value) {
    const key = `${this.#provider.client_id} ${name}`;
    if (value) sessionStorage.setItem(key, JSON.stringify(value));
    else sessionStorage.removeItem(key);
  }
}

/** @param {Tokens} tokens @param {Session} [old] @returns {Session | undefined} */
function sessionOf({ access_token, id_token, refresh_token }, old) {
  // The gateway reads only JWTs, and some providers' access tokens are not.
  const bearer = claimsOf(access_token) ? access_token : id_token;
  const claims = claimsOf(bearer);
  if (!bearer || !claims) return undefined;
  const who = claimsOf(id_token) ?? claims;
  // Counted from now, since this device's clock may be wrong.
  const lifeMs = (claims.exp - (claims.iat ?? Date.now() / 1000)) * 1000;
  return {
    bearer,
    renewAt: Date.now() + lifeMs * RENEW_AFTER,
    refresh: refresh_token ?? old?.refresh,
    name: old?.name ?? who.name ?? who.preferred_username ?? who["cognito:username"] ?? who.sub,
  };
}

/** @param {string} token */
function claimsOf(token = "") {
  try {
    const payload = atob((token.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/"));
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(payload, (it) => it.charCodeAt(0))));
  } catch {
    return undefined;
  }
}

/** @param {string} endpoint @param {Record<string, string>} fields */
function post(endpoint, fields) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  return fetch(endpoint, { method: "POST", body: new URLSearchParams(fields), signal });
}

/** @param {string} endpoint @param {Record<string, string>} query */
function go(endpoint, query) {
  const url = new URL(endpoint);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  location.assign(url);
}

function random() {
  return base64url(crypto.getRandomValues(new Uint8Array(32)));
}

/** @param {Uint8Array} bytes */
function base64url(bytes) {
  const base64 = btoa(String.fromCharCode(...bytes));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}
