"""`holdfast console`, served and exported, against a `dev` that checks an issuer's tokens."""

import functools
import http.server
import json
import os
import re
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from harness import PageTest, card, dialog, expect_notice, press
from joserfc.jwk import RSAKey
from playwright.sync_api import Page, expect
from provider import CLIENT, Provider

HOLDFAST = os.environ["HOLDFAST"]


@contextmanager
def holdfast(*args: str, prints: str) -> Iterator[str]:
    """Runs the program, and gives the address on the first line that has those words."""
    with subprocess.Popen([HOLDFAST, *args], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(line for line in process.stdout or [] if prints in line).split()[-1]
        finally:
            process.kill()


class StaticHost(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


class SignIn(PageTest):
    provider: ClassVar[Provider]
    api_url: ClassVar[str]
    served: ClassVar[str]
    exported: ClassVar[str]

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.provider = cls.enterClassContext(Provider().running())
        folder = cls.enterClassContext(tempfile.TemporaryDirectory())
        files = functools.partial(StaticHost, directory=folder)
        host = cls.enterClassContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), files))
        threading.Thread(target=host.serve_forever, daemon=True).start()
        cls.addClassCleanup(host.shutdown)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]

        dev = ["dev", "--memory", "--port=0", "--table-port=0"]
        dev += [f"--issuer={cls.provider.url}", f"--audience={CLIENT},shop"]
        dev += [f"--cors-origins=http://localhost:{port},http://127.0.0.1:{host.server_port}"]
        cls.api_url = cls.enterClassContext(holdfast(*dev, prints="  API "))
        console = ["console", "--url", cls.api_url]
        cls.served = cls.enterClassContext(holdfast(*console, f"--port={port}", prints=" is at "))
        subprocess.run(
            [HOLDFAST, *console, "--export", f"{folder}/staff"], check=True, capture_output=True
        )
        cls.exported = f"http://127.0.0.1:{host.server_port}/staff/"

    def setUp(self) -> None:
        super().setUp()
        self.provider.opaque_access_tokens = False
        self.provider.grants.clear()
        self.urls: list[str] = []
        self.context.on("request", lambda it: self.urls.append(it.url))

    def visit(self, url: str) -> Page:
        page = self.context.new_page()
        page.goto(url)
        press(page, "Sign in")
        return page

    def sign_in(self, url: str, user: str) -> Page:
        page = self.visit(url)
        press(page, user)
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        return page

    def let_token_age(self, page: Page) -> None:
        page.clock.set_fixed_time(time.time() + 15 * 60)

    def test_an_operator_signs_in_works_and_signs_out(self) -> None:
        for url in (self.served, self.exported, f"{self.api_url}/console"):
            page = self.sign_in(f"{url}#listings/laptop", "olive")
            self.assertEqual(page.url, f"{url}#listings/laptop")
            page.reload()
            expect(page.locator(".account")).to_contain_text("Oliveoperator")
            press(page, "Pause")
            press(dialog(page, "Pause Laptop?"), "Pause the sale")
            press(page, "Resume the sale")
            expect_notice(page, "Resumed.")

            session = json.loads(page.evaluate(f"sessionStorage['{CLIENT} session']"))
            self.assertEqual(page.evaluate("localStorage.length + document.cookie.length"), 0)
            press(page, "Sign out")
            expect(page).to_have_url(re.compile(f"^{self.provider.url}/oauth2/end_session"))
            page.get_by_role("button").click()
            expect(page.get_by_role("button", name="Sign in")).to_be_visible()
            self.assertEqual(page.evaluate("sessionStorage.length"), 0)
            # "eyJ" begins every JWT's header and its claims.
            self.assertEqual(
                [it for it in self.urls if ".eyJ" in it or session["refresh"] in it], []
            )

    def test_the_exported_policy_lets_a_script_call_only_the_api_and_the_issuer(self) -> None:
        page = self.sign_in(self.exported, "olive")
        policy = page.locator("meta[http-equiv]").get_attribute("content") or ""
        rules = {name: set(rest) for name, *rest in (it.split() for it in policy.split(";"))}
        self.assertEqual(rules["default-src"], {"'none'"})
        self.assertEqual(rules["connect-src"], {"'self'", self.api_url, self.provider.url})
        with self.assertRaisesRegex(Exception, "TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>'")
        self.errors.clear()

    def test_a_group_decides_what_is_shown(self) -> None:
        page = self.sign_in(f"{self.served}#orders", "dora")
        expect(page.get_by_role("heading", name="Which door?")).to_be_visible()
        expect(page.get_by_role("navigation")).to_be_hidden()
        page = self.sign_in(self.served, "carl")
        expect(card(page, "You have no staff role")).to_be_visible()

    def test_the_id_token_stands_in_for_an_access_token_that_is_no_jwt(self) -> None:
        self.provider.opaque_access_tokens = True
        page = self.sign_in(self.served, "olive")
        expect(page.get_by_text("No order matches.")).to_be_visible()

    def test_an_old_token_is_renewed_once_for_all_the_calls_that_need_it(self) -> None:
        page = self.sign_in(self.served, "olive")
        self.let_token_age(page)
        page.reload()
        expect(page.get_by_text("No order matches.")).to_be_visible()
        self.assertEqual(self.provider.grants, ["authorization_code", "refresh_token"])

    def test_a_sign_in_that_cannot_be_renewed_ends(self) -> None:
        page = self.sign_in(self.served, "olive")
        expect(page.get_by_text("No order matches.")).to_be_visible()
        self.context.request.post(f"{self.provider.url}/users/olive/revoke-tokens")
        self.let_token_age(page)
        page.get_by_role("link", name="Listings").click()
        expect(card(page, "Staff sign-in")).to_contain_text("Your sign-in has ended.")

    def test_an_answer_counts_only_with_this_tabs_state_nonce_and_verifier(self) -> None:
        for secret, says in [
            ("state", "not started in this tab"),
            ("nonce", "no token"),
            ("code_challenge", "no token"),
        ]:
            page = self.visit(self.served)
            page.wait_for_url(re.compile("oauth2/authorize"))
            page.goto(page.url.replace(f"{secret}=", f"{secret}=x"))
            press(page, "olive")
            expect(card(page, "Staff sign-in")).to_contain_text(says)
            self.assertEqual((page.url, page.evaluate("sessionStorage.length")), (self.served, 0))

    def test_a_refusal_at_the_provider_is_explained(self) -> None:
        page = self.visit(self.served)
        press(page, "Deny")
        expect(card(page, "Staff sign-in")).to_contain_text("The sign-in was refused")

    def test_dev_checks_tokens_as_the_gateway_does(self) -> None:
        def me(token: str) -> Any:
            headers = {"Authorization": f"Bearer {token}"}
            return self.context.request.get(f"{self.api_url}/me", headers=headers).json()

        now, token = int(time.time()), functools.partial(self.provider.token, "dora")
        for good in (token(), token(aud=["other", "shop"], client_id=None)):
            self.assertEqual((me(good)["id"], me(good)["roles"]), ("dora", ["door"]))
        for bad, reason in [
            ("operator", "not a JWT"),
            (token(key=RSAKey.generate_key(2048)), "InvalidSignature"),
            (token(iss=f"{self.provider.url}/other"), "InvalidIssuer"),
            (token(exp=now - 5), "ExpiredSignature"),
            (token(exp=None), "exp"),
            (token(nbf=now + 600), "nbf"),
            (token(iat=now + 600), "iat"),
            (token(client_id="other"), "audience"),
            (token(aud="other"), "audience"),
            (token(client_id=None), "audience"),
        ]:
            self.assertEqual(me(bad)["status"], 401)
            self.assertIn(reason, me(bad)["detail"])
        crowd = {"size": 1, "path": "/reservations", "caller": "operator"}
        self.assertEqual(
            self.context.request.post(f"{self.api_url}/dev/crowd", data=crowd).status, 404
        )
