"""The habits of client.js."""

import re
from typing import Any

from harness import PageTest, expect_notice, press
from playwright.sync_api import Route

# Runs a script against a client whose server gives `replies` in turn, and whose sleeps are skipped.
SCRIPTED = """async (replies) => {
  const { Holdfast } = await import("/page/client.js");
  const [keys, sleeps, ends] = [[], [], []];
  globalThis.setTimeout = (wake, ms) => { sleeps.push(ms); wake(); };
  const fetch = async (_, { headers }) => {
    keys.push(headers["Idempotency-Key"]);
    const [status, body = {}, sent] = replies.shift();
    return Response.json(body, { status, headers: sent });
  };
  const api = new Holdfast({ token: () => "alice", fetch });
  const charge = () => api.charge("alice", 5).then(() => "done", (error) => error.constructor.name);
  SCRIPT
  return { keys: keys.map((key) => [...new Set(keys)].indexOf(key)), sleeps, ends };
}"""


class Habits(PageTest):
    def scripted(self, script: str, replies: list[Any]) -> Any:
        page = self.context.new_page()
        page.goto("/page/client.js")
        return page.evaluate(SCRIPTED.replace("SCRIPT", script), replies)

    def test_a_charge_whose_answer_is_lost_is_resent_and_counts_once(self) -> None:
        statuses: list[int] = []

        def lose_first_answer(route: Route) -> None:
            reply = route.fetch()
            statuses.append(reply.status)
            route.abort() if len(statuses) == 1 else route.fulfill(response=reply)

        self.context.route("**/charge", lose_first_answer)
        page = self.open()
        press(page, "Top up")
        expect_notice(page, "Added")
        self.assertEqual(statuses, [201, 201])
        self.assertEqual(self.api("GET", f"/wallets/{self.customer}")["balance"], 500_000)

    def test_a_key_lasts_until_its_request_is_answered(self) -> None:
        replies = [[500]] * 6 + [[503, {}, {"Retry-After": "9"}], [429], [201], [402], [201]]
        run = self.scripted("while (replies.length) ends.push(await charge());", replies)
        self.assertEqual(run["ends"], ["NoAnswer", "done", "Refusal", "done"])
        self.assertEqual(run["keys"], [0] * 9 + [1, 2])
        for tries, ms in enumerate(run["sleeps"][:5]):
            self.assertTrue(125 <= ms / 2**tries <= 250)
        self.assertGreater(run["sleeps"][5], 9000)

    def test_a_double_click_is_one_intent(self) -> None:
        run = self.scripted("await Promise.all([charge(), charge()]);", [[201], [201]])
        self.assertEqual(run["keys"], [0, 0])

    def test_a_queue_is_polled_at_the_servers_pace(self) -> None:
        tickets = [("waiting", 30), ("admitted", 5), ("lapsed", 5)]
        replies = [[200, {"status": it, "poll_after_seconds": after}] for it, after in tickets]
        watch = "api.watchQueue('gala', new AbortController().signal)"
        run = self.scripted(f"for await (const it of {watch}) ends.push(it.status);", replies)
        self.assertEqual(run["ends"], ["waiting", "admitted", "lapsed"])
        self.assertEqual(run["sleeps"], [30_000, 5000])

    def test_it_has_a_call_for_every_route(self) -> None:
        script = """async () => {
          const { Holdfast } = await import("/page/client.js");
          const sent = new Set();
          const fetch = async (url, { method }) => {
            sent.add(`${method} ${url.split("?")[0].replace(/\\bX\\b/, "{}")}`);
            return Response.json({ status: "lapsed" });
          };
          const api = new Holdfast({ token: () => "alice", fetch });
          // Stands for an id, and for anything that has one.
          const id = { id: "X", toString: () => "X" };
          for (const call of Object.getOwnPropertyNames(Holdfast.prototype).slice(1)) {
            const result = api[call](id, id, id);
            await (result.next?.() ?? result).catch(() => {});
          }
          return [...sent];
        }"""
        page = self.context.new_page()
        page.goto("/page/client.js")
        routes = {
            f"{method.upper()} {re.sub('{.*?}', '{}', path)}"
            for path, methods in self.api("GET", "/openapi.json")["paths"].items()
            for method in methods
        }
        self.assertEqual(set(page.evaluate(script)), routes - {"POST /stripe/webhook"})
