//! Serves the simulator over HTTP on the real clock, with its controls beside it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router};
use chrono::Utc;
use serde_json::json;
use spotkeeper_simulator::{Config, Delays, Health, Market, Pools, Simulator};
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::events::Rules;
use crate::{Control, Endpoints, LoggedCall};

pub const CONTROL: &str = "/_sandbox/control";
pub const CALLS: &str = "/_sandbox/calls";
pub const PRICING: &str = "/_sandbox/pricing/";
/// The endpoint of the services that neither emulator has.
pub const ABSENT_SERVICE: &str = "/_sandbox/absent/";

const EVENT_INTERVAL: Duration = Duration::from_millis(50);

pub fn simulator() -> Simulator {
    // IAM is ministack's, so the simulator cannot know which instance profiles exist.
    Simulator::new(
        Config { delays: Delays::quick(), any_instance_profile: true, ..Config::default() },
        Utc::now(),
    )
}

pub struct Server {
    simulator: Mutex<Simulator>,
    rules: Rules,
    stop: Notify,
}

impl Server {
    pub fn new(simulator: Simulator, endpoints: &Endpoints) -> Self {
        Self {
            simulator: Mutex::new(simulator),
            rules: Rules::new(&endpoints.sdk_config()),
            stop: Notify::new(),
        }
    }

    /// The simulator as of now.
    pub fn simulator(&self) -> MutexGuard<'_, Simulator> {
        let mut simulator = self.simulator.lock().unwrap_or_else(PoisonError::into_inner);
        simulator.advance(Utc::now());
        simulator
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        let routes = Router::new()
            .route("/", post(answer_query))
            .route(ABSENT_SERVICE, any(refuse_absent_service))
            .route(&format!("{ABSENT_SERVICE}{{*action}}"), any(refuse_absent_service))
            .route(PRICING, post(answer_pricing))
            .route(CONTROL, post(answer_control))
            .route(CALLS, get(list_calls));
        axum::serve(listener, routes.with_state(self)).await.expect("axum retries failed accepts for ever");
    }

    pub async fn forward_events(self: Arc<Self>) {
        loop {
            tokio::time::sleep(EVENT_INTERVAL).await;
            let events = self.simulator().take_events();
            // EC2's delivery is best effort too, so the control plane must cope with a loss.
            if let Err(error) = self.rules.deliver(&events).await {
                eprintln!("sandbox: could not deliver an event: {error:#}");
            }
        }
    }

    pub async fn stop_requested(&self) {
        self.stop.notified().await;
    }

    pub async fn control(&self, control: Control) -> Result<()> {
        match control {
            Control::Interrupt { instance, notice, silent } => {
                let mut simulator = self.simulator();
                if silent {
                    // Tried on a copy first, so that a refused interruption silences nothing.
                    simulator.clone().interrupt(&instance, notice)?;
                    simulator.silence(&instance)?;
                }
                simulator.interrupt(&instance, notice)?;
            }
            Control::Rebalance { instance } => self.simulator().recommend_rebalance(&instance)?,
            Control::Health { id, healthy } => {
                let health = if healthy { Health::Healthy } else { Health::Unhealthy };
                match id.starts_with("ami-") {
                    true => self.simulator().set_image_health(&id, health)?,
                    false => self.simulator().set_health(&id, health)?,
                }
            }
            Control::Capacity { spot, count, zone, instance_type } => {
                let market = if spot { Market::Spot } else { Market::OnDemand };
                let pools = Pools { zone: zone.as_deref(), instance_type: instance_type.as_deref() };
                self.simulator().set_capacity(market, pools, count)?;
            }
            Control::Command { instance, script } => {
                ensure!(self.simulator().run_command(&instance, &script), "the command failed");
            }
            Control::ServiceTags { id, tags } => self.simulator().add_service_tags(&id, &tags)?,
            Control::Event(event) => {
                ensure!(
                    self.rules.deliver(&[event]).await? > 0,
                    "no deployed rule sends this event to a function"
                );
            }
            Control::Stop => self.stop.notify_one(),
        }
        Ok(())
    }
}

async fn answer_query(State(server): State<Arc<Server>>, form: String) -> Response {
    let reply = server.simulator().call(Utc::now(), &form);
    let status = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, [(CONTENT_TYPE, "text/xml")], reply.body).into_response()
}

async fn answer_pricing(request: String) -> Response {
    let reply = serde_json::from_str(&request).map(|input| Json(spotkeeper_simulator::get_products(&input)));
    reply.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string())).into_response()
}

/// A refusal that no SDK retries.
async fn refuse_absent_service() -> Response {
    let error =
        json!({"__type": "AccessDeniedException", "message": "The sandbox does not have this service"});
    (StatusCode::BAD_REQUEST, Json(error)).into_response()
}

async fn answer_control(State(server): State<Arc<Server>>, Json(control): Json<Control>) -> Response {
    let outcome = server.control(control).await;
    outcome.map_err(|error| (StatusCode::BAD_REQUEST, format!("{error:#}"))).into_response()
}

async fn list_calls(State(server): State<Arc<Server>>) -> Json<Vec<LoggedCall>> {
    let simulator = server.simulator();
    let calls = simulator.calls().iter().map(|call| LoggedCall {
        time: call.time.timestamp_millis() as f64 / 1000.0,
        action: call.action.clone(),
        error: call.error.clone(),
    });
    Json(calls.collect())
}
