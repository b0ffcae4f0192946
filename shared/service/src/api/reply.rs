//! Replies in the gateway's format. Refusals become HTTP here and nowhere else.

use std::{collections::BTreeMap, io::Write, marker::PhantomData, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use holdfast_rules::{Code, Refusal, is_default};
use lambda_http::http::StatusCode;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{Error, store::Failure};

/// Lambda's limit on a reply, less room for the headers.
const MAX_BYTES: usize = 6 * 1024 * 1024 - 4096;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    status_code: u16,
    headers: BTreeMap<&'static str, String>,
    body: Arc<str>,
    #[serde(skip_serializing_if = "is_default")]
    is_base64_encoded: bool,
    /// Always empty. `cargo lambda watch` requires the field, though the gateway does not.
    cookies: [String; 0],
}

/// An RFC 9457 problem. Some codes add fields, such as the `seats` that are `unavailable`.
#[derive(Serialize, JsonSchema)]
pub struct Problem {
    pub title: &'static str,
    pub status: u16,
    pub code: Code,
    pub detail: String,
    /// The part of the request that is at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(flatten)]
    pub facts: BTreeMap<&'static str, Value>,
}

impl Problem {
    pub fn status_of(code: Code) -> StatusCode {
        use Code::*;
        match code {
            InvalidRequest | IdempotencyKeyRequired => StatusCode::BAD_REQUEST,
            Unauthenticated => StatusCode::UNAUTHORIZED,
            InsufficientBalance | CardDeclined | AuthenticationRequired => {
                StatusCode::PAYMENT_REQUIRED
            }
            Forbidden | NotAdmitted => StatusCode::FORBIDDEN,
            NotFound => StatusCode::NOT_FOUND,
            Unavailable | LimitReached | NotOnSale | HoldExpired | WrongState | BelowTaken
            | PriceChanged | AlreadyRedeemed | WrongListing => StatusCode::CONFLICT,
            VersionMismatch => StatusCode::PRECONDITION_FAILED,
            TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            IdempotencyKeyReused => StatusCode::UNPROCESSABLE_ENTITY,
            Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Busy => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let Refusal { code, detail, field, facts } = match failure {
            Failure::Fault(cause)
            | Failure::Refused(Refusal { code: Code::Internal, detail: cause, .. }) => {
                tracing::error!(cause, "a request failed");
                Code::Internal.because("something went wrong here; send the same request again")
            }
            Failure::Busy => {
                Code::Busy.because("there is no outcome yet; send the same request again")
            }
            Failure::Refused(refusal) => refusal,
        };
        let status = Self::status_of(code);
        let title = status.canonical_reason().unwrap_or_default();
        Self {
            title,
            status: status.as_u16(),
            code,
            detail,
            field,
            facts: facts.into_iter().collect(),
        }
    }
}

impl Response {
    fn new(status_code: u16, body: &impl Serialize) -> Self {
        let body = serde_json::to_string(body).expect("replies are plain data").into();
        let reply = Self {
            status_code,
            headers: BTreeMap::new(),
            body,
            is_base64_encoded: false,
            cookies: [],
        };
        reply.header("content-type", "application/json").header("cache-control", "no-store")
    }

    pub fn problem(failure: Failure) -> Self {
        let problem = Problem::from(failure);
        let reply =
            Self::new(problem.status, &problem).header("content-type", "application/problem+json");
        match problem.code {
            Code::Busy => reply.header("retry-after", "1"),
            Code::Unauthenticated => reply.header("www-authenticate", "Bearer"),
            _ => reply,
        }
    }

    fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.insert(name, value.into());
        self
    }

    /// The JSON for Lambda. It holds the body as a string, and that escaping can take the largest
    /// seat maps past Lambda's limit. Such a body goes as base64, which the gateway decodes, and is
    /// compressed first if it is still too large.
    pub fn encode(mut self) -> Result<Vec<u8>, Error> {
        let as_text = serde_json::to_vec(&self)?;
        if as_text.len() <= MAX_BYTES {
            return Ok(as_text);
        }
        let mut body = BASE64_STANDARD.encode(&*self.body);
        if body.len() > MAX_BYTES {
            let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
            gzip.write_all(self.body.as_bytes())?;
            body = BASE64_STANDARD.encode(gzip.finish()?);
            self = self.header("content-encoding", "gzip");
        }
        Ok(serde_json::to_vec(&Self { body: body.into(), is_base64_encoded: true, ..self })?)
    }

    pub fn status(&self) -> u16 {
        self.status_code
    }
}

/// A successful response whose body is a `T`, so that the compiler holds a handler to the reply
/// that it declares.
pub struct Reply<T>(Response, PhantomData<fn() -> T>);

impl<T> Reply<T> {
    pub fn ok(body: &T) -> Self
    where
        T: Serialize,
    {
        Self(Response::new(200, body), PhantomData)
    }

    pub fn created(mut self, created: bool) -> Self {
        if created {
            self.0.status_code = 201;
        }
        self
    }

    pub fn header(self, name: &'static str, value: impl Into<String>) -> Self {
        Self(self.0.header(name, value), PhantomData)
    }

    pub fn etag(self, version: impl std::fmt::Display) -> Self {
        self.header("etag", format!("\"{version}\""))
    }

    pub fn replayed(self, replayed: bool) -> Self {
        if replayed { self.header("idempotent-replayed", "true") } else { self }
    }

    /// Answers 304 if `if_none_match` names this reply's tag.
    pub fn or_not_modified(mut self, if_none_match: Option<&str>) -> Self {
        if let (Some(known), Some(tag)) = (if_none_match, self.0.headers.get("etag"))
            && known.contains(tag.as_str())
        {
            self.0.status_code = 304;
            self.0.body = "".into();
        }
        self
    }

    pub fn body(&self) -> &str {
        &self.0.body
    }
}

impl<T> Clone for Reply<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<T> From<Reply<T>> for Response {
    fn from(reply: Reply<T>) -> Self {
        reply.0
    }
}
