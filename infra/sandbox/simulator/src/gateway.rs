//! The front door: the call log, injected errors, rate limits, read lag and client tokens.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use crate::table::{Resource, Table};
use crate::wire::{Form, Outcome, Request, Xml};
use crate::{ApiError, Reply, Simulator, Time};

/// The three APIs, which a request's `Version` tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Service {
    Ec2,
    Elbv2,
    ClassicElb,
}

impl Service {
    pub fn version(self) -> &'static str {
        match self {
            Self::Ec2 => "2016-11-15",
            Self::Elbv2 => "2015-12-01",
            Self::ClassicElb => "2012-06-01",
        }
    }

    fn of(version: &str) -> Option<Self> {
        [Self::Ec2, Self::Elbv2, Self::ClassicElb].into_iter().find(|service| service.version() == version)
    }
}

/// One entry of the call log.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub time: Time,
    pub service: Service,
    pub action: String,
    /// The error code, if it failed.
    pub error: Option<String>,
    /// The request as it came.
    pub form: Arc<str>,
}

impl Call {
    pub fn is_read(&self) -> bool {
        is_read(&self.action)
    }

    /// One parameter by its name on the wire, such as `InstanceId.1`.
    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.form.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }
}

fn is_read(action: &str) -> bool {
    action.starts_with("Describe")
        || ["GetConsoleOutput", "GetInstanceTypesFromInstanceRequirements"].contains(&action)
}

#[derive(Clone, Default)]
pub(crate) struct Gateway {
    /// Until when each resource is hidden.
    pub hidden: BTreeMap<String, Time>,
    /// The moment that the call in progress sees. A direct call, and EC2 itself, see everything.
    sees: Option<Time>,
    calls: Vec<Call>,
    buckets: HashMap<String, Bucket>,
    receipts: HashMap<(String, String), Receipt>,
}

#[derive(Clone)]
struct Bucket {
    tokens: f64,
    filled_at: Time,
}

/// What a call with a client token asked for and got.
#[derive(Clone)]
struct Receipt {
    fingerprint: u64,
    result: String,
}

impl Simulator {
    /// Advances to `now` and answers one request, given as its form-encoded body.
    ///
    /// An action, parameter or filter that the simulator does not model is refused with the code
    /// [`ApiError::NOT_MODELLED`].
    pub fn call(&mut self, now: Time, form: &str) -> Reply {
        self.advance(now);
        let request = Request::parse(url::form_urlencoded::parse(form.as_bytes()));
        let service = Service::of(&request.version);
        let outcome = match service {
            Some(service) => self.admit(service, &request).and_then(|()| self.serve(service, &request)),
            None => {
                Err(ApiError::new(400, "NoSuchVersion", format!("No API has version '{}'", request.version)))
            }
        };
        self.gateway.sees = None;
        let service = service.unwrap_or(Service::Ec2);
        let error = outcome.as_ref().err().map(|error| error.code.clone());
        let reply = Reply::new(service, &request.action, self.gateway.calls.len(), outcome);
        self.gateway.calls.push(Call {
            time: self.now,
            service,
            action: request.action,
            error,
            form: form.into(),
        });
        reply
    }

    /// Makes a call as somebody else in the account: unlogged, and free of rate limits, lag and injected errors.
    pub fn direct(
        &mut self,
        service: Service,
        action: &str,
        parameters: &[(&str, &str)],
    ) -> Result<Reply, ApiError> {
        let pairs = parameters.iter().copied().chain([("Action", action)]);
        let request = Request::parse(pairs.map(|(name, value)| (name.into(), value.into())));
        let body = self.serve(service, &request)?;
        Ok(Reply::new(service, action, 0, Ok(body)))
    }

    /// Every call that [`Self::call`] has answered, oldest first.
    pub fn calls(&self) -> &[Call] {
        &self.gateway.calls
    }

    fn serve(&mut self, service: Service, request: &Request) -> Outcome<Xml> {
        match service {
            Service::Ec2 => self.serve_ec2(request),
            Service::Elbv2 => self.serve_elbv2(request),
            Service::ClassicElb => self.serve_classic(request),
        }
    }

    fn admit(&mut self, service: Service, request: &Request) -> Outcome<()> {
        let stale = is_read(&request.action).then(|| self.faults.stale_read.take()).flatten();
        self.gateway.sees = Some(self.now - stale.unwrap_or(Duration::ZERO).max(self.faults.read_lag));

        if let Some((error, times @ 1..)) = self.faults.errors.get_mut(&request.action) {
            *times -= 1;
            return Err(error.clone());
        }
        if service != Service::Ec2 {
            return Ok(());
        }
        let action = request.action.as_str();
        match action {
            "RunInstances" | "StartInstances" => self.spend(action, 1, (5, 2)),
            "TerminateInstances"
            | "CreateVolume"
            | "CreateSnapshot"
            | "CreateSnapshots"
            | "CreateNetworkInterface" => self.spend(action, 1, (100, 5)),
            "CreateTags" | "DeleteTags" => self.spend(action, 1, (100, 10)),
            _ if !is_read(action) => self.spend(action, 1, (50, 5)),
            _ if request.form.is_empty() => self.spend(&format!("{action} unfiltered"), 1, (50, 10)),
            _ => self.spend(action, 1, (100, 20)),
        }
    }

    /// Takes tokens from a bucket, given with its size and its refill per second.
    pub(crate) fn spend(&mut self, bucket: &str, tokens: usize, (size, refill): (u32, u32)) -> Outcome<()> {
        if !self.config.rate_limits || self.gateway.sees.is_none() {
            return Ok(());
        }
        let (now, size) = (self.now, f64::from(size));
        let bucket =
            self.gateway.buckets.entry(bucket.into()).or_insert(Bucket { tokens: size, filled_at: now });
        bucket.tokens =
            size.min(bucket.tokens + (now - bucket.filled_at).as_seconds_f64() * f64::from(refill));
        bucket.filled_at = now;
        if bucket.tokens < tokens as f64 {
            return Err(ApiError::throttled());
        }
        bucket.tokens -= tokens as f64;
        Ok(())
    }

    /// The moment that the call in progress sees.
    pub(crate) fn seen_time(&self) -> Time {
        self.gateway.sees.unwrap_or(self.now)
    }

    /// Whether the call in progress must overlook a resource: it is hidden, or EC2 has forgotten it.
    pub(crate) fn overlooks(&self, resource: &impl Resource) -> bool {
        let hidden = || self.gateway.hidden.get(resource.id()).is_some_and(|until| self.now < *until);
        (self.gateway.sees.is_some() && !self.gateway.hidden.is_empty() && hidden())
            || resource.forgotten_at().is_some_and(|forgotten| forgotten <= self.now)
    }

    /// A resource as a read sees it.
    pub(crate) fn read<'a, T: Resource>(&self, table: &'a Table<T>, id: &str) -> Outcome<&'a T> {
        let seen = table.as_of(id, self.seen_time()).filter(|resource| !self.overlooks(*resource));
        seen.ok_or_else(|| T::not_found(id))
    }

    /// A resource that a call is about to use: as it is now, provided that a read would find it.
    pub(crate) fn find<'a, T: Resource>(&self, table: &'a Table<T>, id: &str) -> Outcome<&'a T> {
        self.read(table, id)?;
        table.get(id).ok_or_else(|| T::not_found(id))
    }

    /// What an earlier call with this request's client token gave, within a scope such as a zone.
    pub(crate) fn recall(&self, request: &Request, scope: &str) -> Outcome<Option<String>> {
        let Some(token) = request.client_token.as_deref() else { return Ok(None) };
        if token.len() > 64 || !token.is_ascii() {
            return Err(ApiError::invalid("ClientToken must be at most 64 ASCII characters"));
        }
        match self.gateway.receipts.get(&receipt_key(request, scope, token)) {
            Some(receipt) if receipt.fingerprint != fingerprint(&request.form) => Err(ApiError::client(
                "IdempotentParameterMismatch",
                "Arguments on this idempotent request are inconsistent with arguments used in previous request(s).",
            )),
            receipt => Ok(receipt.map(|receipt| receipt.result.clone())),
        }
    }

    /// Stores a reply for a repeat of its request to be given again.
    pub(crate) fn remember_reply(&mut self, request: &Request, reply: Xml) -> Xml {
        self.remember(request, "", &reply.to_string());
        reply
    }

    pub(crate) fn remember(&mut self, request: &Request, scope: &str, result: &str) {
        if let Some(token) = &request.client_token {
            let receipt = Receipt { fingerprint: fingerprint(&request.form), result: result.into() };
            self.gateway.receipts.insert(receipt_key(request, scope, token), receipt);
        }
    }
}

fn fingerprint(form: &Form) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(form)
}

fn receipt_key(request: &Request, scope: &str, token: &str) -> (String, String) {
    (format!("{} {scope}", request.action), token.into())
}
