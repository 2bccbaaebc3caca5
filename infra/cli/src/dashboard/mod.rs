//! `spotkeeper dashboard`: the CloudWatch dashboard's widgets, on loopback.
//!
//! The page plays the part of the AWS console, and this server invokes the functions with the user's credentials. Each
//! call needs a token that only the printed address has. It is no cookie, since a browser sends those to every port.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use crate::account::Installation;
use crate::console::Console;
use crate::terminal;

const HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; connect-src 'self'; \
         frame-ancestors 'none'; form-action 'none'; base-uri 'none'",
    ),
    ("cache-control", "no-store"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
}

struct Server {
    token: String,
    title: String,
    widgets: Console,
    buttons: Console,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Call {
    endpoint: String,
    parameters: Map<String, Value>,
    widget_context: Map<String, Value>,
}

pub async fn run(installation: &Installation, args: &Args, json: bool) -> Result<()> {
    let widgets = Console::of_function(installation, "dashboard");
    widgets.call(json!({"describe": true})).await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port.unwrap_or(0))).await;
    let listener = listener.context("could not listen on that port: leave --port out to get a free one")?;
    let mut token = [0; 16];
    getrandom::fill(&mut token).map_err(anyhow::Error::msg)?;
    let server = Arc::new(Server {
        token: hex::encode(token),
        title: format!("The install {} in {}", installation.name, installation.region),
        widgets,
        buttons: Console::new(installation),
    });

    let address = format!("http://127.0.0.1:{}/#{}", listener.local_addr()?.port(), server.token);
    terminal::note("Whoever has this address can act with your credentials. Ctrl-C stops the server.");
    terminal::print(if json { json!({"Address": address}).to_string() } else { address })?;
    let routes = Router::new()
        .route("/", get(Html(include_str!("page.html"))))
        .route("/page.js", get(([(CONTENT_TYPE, "text/javascript")], include_str!("page.js"))))
        .route("/call", post(call))
        .layer(middleware::from_fn_with_state(server.clone(), guard));
    Ok(axum::serve(listener, routes.with_state(server)).await?)
}

/// Another site can point a name of its own at 127.0.0.1, but cannot choose the `Host` header.
async fn guard(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    let host = request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    if !matches!(host.split(':').next(), Some("127.0.0.1" | "localhost")) {
        return (StatusCode::FORBIDDEN, "Open the address that `spotkeeper dashboard` printed.")
            .into_response();
    }
    if request.uri().path() == "/call" && !server.admits(request.headers()) {
        let advice = "Open the whole address that `spotkeeper dashboard` printed. It changes at each start.";
        return (StatusCode::FORBIDDEN, advice).into_response();
    }
    let mut response = next.run(request).await;
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

impl Server {
    /// Digests are compared, so that the time taken says nothing of the token.
    fn admits(&self, headers: &HeaderMap) -> bool {
        let expected = Sha256::digest(format!("Bearer {}", self.token));
        headers.get(AUTHORIZATION).is_some_and(|given| Sha256::digest(given.as_bytes()) == expected)
    }
}

/// With a `widgetContext`, the console function takes only what a button can ask for.
async fn call(State(server): State<Arc<Server>>, Json(mut call): Json<Call>) -> Response {
    let function = if call.endpoint.ends_with("-console") { &server.buttons } else { &server.widgets };
    call.parameters.insert("widgetContext".into(), call.widget_context.into());
    match function.call(call.parameters.into()).await {
        Ok(html) => Json(json!({"title": server.title, "html": html})).into_response(),
        Err(error) => (StatusCode::BAD_GATEWAY, format!("{error:#}")).into_response(),
    }
}
