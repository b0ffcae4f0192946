"""An OpenID provider on loopback: oidc-provider-mock, with what it lacks for a public client."""

import base64
import hashlib
import logging
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qs, urlsplit

import flask
import oidc_provider_mock
import werkzeug.serving
from joserfc import jwt
from joserfc.jwk import RSAKey
from oidc_provider_mock._app import AuthorizationCodeGrant, RefreshTokenGrant

os.environ["AUTHLIB_INSECURE_TRANSPORT"] = "1"  # It listens on loopback, without TLS.
logging.getLogger("werkzeug").setLevel(logging.WARNING)

CLIENT = "console"
GROUPS = {"olive": ["holdfast/operate"], "dora": ["staff", "holdfast/door"], "carl": []}


class Provider:
    """It demands PKCE, answers CORS, and like Cognito gives JWTs as access tokens."""

    def __init__(self) -> None:
        self.opaque_access_tokens = False
        self.grants: list[str] = []
        self.challenges: dict[str, str] = {}
        self.key: RSAKey

        for grant in (AuthorizationCodeGrant, RefreshTokenGrant):
            grant.TOKEN_ENDPOINT_AUTH_METHODS = ["none"]
        users = [
            oidc_provider_mock.User(sub=sub, claims={"name": sub.title(), "cognito:groups": groups})
            for sub, groups in GROUPS.items()
        ]
        app = flask.Flask(oidc_provider_mock.__name__)
        app.config["OAUTH2_ACCESS_TOKEN_GENERATOR"] = self.access_token
        oidc_provider_mock.init_app(app, require_nonce=True, user_claims=users)
        app.before_request(self.check_verifier)
        app.after_request(self.finish)
        # Without the debugger that `init_app` wraps it in.
        self.server = werkzeug.serving.make_server("127.0.0.1", 0, app.wsgi_app.app, threaded=True)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def token(self, sub: str, key: RSAKey | None = None, **changes: Any) -> str:
        """An access token as Cognito makes them. A claim that is changed to None is left out."""
        now = int(time.time())
        claims = {"iss": self.url, "sub": sub, "client_id": CLIENT, "iat": now, "exp": now + 900}
        claims = {**claims, "cognito:groups": GROUPS[sub], **changes}
        given = {name: value for name, value in claims.items() if value is not None}
        return str(
            jwt.encode({"alg": "RS256", "kid": self.key.thumbprint()}, given, key or self.key)
        )

    def access_token(self, user: Any, **_: Any) -> str:
        return (
            f"opaque-{time.time_ns()}"
            if self.opaque_access_tokens
            else self.token(user.sub, jti=str(time.time_ns()))
        )

    def check_verifier(self) -> tuple[dict[str, str], int] | None:
        self.key = RSAKey.import_key(
            flask.g.oidc_provider_mock_storage.jwk.as_dict(is_private=True)
        )
        form = flask.request.form
        if "grant_type" in form:
            self.grants.append(form["grant_type"])
        if form.get("grant_type") != "authorization_code":
            return None
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        proof = base64.urlsafe_b64encode(digest).rstrip(b"=").decode()
        return (
            None
            if self.challenges.get(form["code"]) == proof
            else ({"error": "invalid_grant"}, 400)
        )

    def finish(self, response: flask.Response) -> flask.Response:
        asked = flask.request.args
        for code in parse_qs(urlsplit(response.location or "").query).get("code", []):
            if asked.get("code_challenge_method") == "S256":
                self.challenges[code] = asked["code_challenge"]
        if response.mimetype == "text/html":
            # Its pages name a style sheet on a CDN.
            response.set_data(re.sub(r"<link[^>]*>", "", response.get_data(as_text=True)))
        response.access_control_allow_origin = "*"
        return response

    @contextmanager
    def running(self) -> Iterator["Provider"]:
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        try:
            yield self
        finally:
            self.server.shutdown()
