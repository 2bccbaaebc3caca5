//! A Spot request: one member in one pool.
//!
//! RunInstances has no holding states, no start time and no persistent request that terminates, so this
//! planner gives those, with one-time requests. Only `stop` and `hibernate` leave persistence to EC2.

mod modifying;
mod relaunching;
mod update;
mod view;

pub use update::accept;
pub use update::is_replaced_by;
pub use view::{attributes, effect};

use crate::cloud::{LaunchMethod, Network, Purchase, SpotRequest, SpotRequestState};
use crate::members::drain::{self, Keep};
use crate::members::failures::{self, PoolRefusals};
use crate::members::launch::NewLaunch;
use crate::members::mounts::{self, Standing};
use crate::members::sync::Ended;
use crate::members::{self, health, settings, spot_requests};
use crate::observed::Reads;
use crate::pass::{MemberCount, MemberRules, Pass};
use crate::record::{Departure, Event, Member, Phase, Purpose, RequestState, Revision, State};
use crate::spec::{Disposal, InterruptionBehavior, RequestSpec, RequestType};
use crate::{Time, seconds};

pub const RULES: MemberRules = MemberRules { members: MemberCount::One, is_stateful: false };

pub fn reads(state: &RequestState, reads: &mut Reads) {
    reads.volumes.ids.extend(state.modifications.volumes.iter().chain(state.untagged.0.keys()).cloned());
}

pub fn plan(
    pass: &mut Pass,
    revision: &Revision,
    spec: &RequestSpec,
    state: &mut RequestState,
    ended: &Ended,
) {
    relaunching::claim_volumes(&mut state.untagged, pass, revision);
    if pass.given.is_removing() {
        return remove(pass, revision, spec, ended);
    }
    let digest = revision.launch_digest();
    let fitting = pass.members(|member| member.counts() && member.launch == digest);
    let current = fitting.into_iter().max_by_key(|member| member.launched_at);
    members::tags::retag(pass, revision);
    follow_requests(pass, spec, state);
    if revision.pins.launch_stamp.is_some() && relaunching::untagged(pass).is_some() {
        state.modifications.owe_all();
    }
    modifying::apply(&mut state.modifications, pass, revision, current.as_ref());
    settings::configure(pass, revision, current.as_slice(), |_| true);
    pass.plan.ready_early = !spec.wait_for_fulfillment && pass.plan.is_clear();

    mounts::follow_launched(pass, current.as_slice());
    current.iter().for_each(|member| mounts::await_mounts(pass, member));
    match &current {
        Some(member) => follow_instance(pass, member, state),
        None => renew(pass, revision, spec, state),
    }
    let serving = current.as_ref().is_some_and(|member| {
        let has_booted = member.booted_at.is_some() || pass.plan.host.is_some();
        has_booted && mounts::standing(pass, member) == Standing::Mounted
    });
    let exclusive = spec.private_ip_address.is_some()
        || pass.observed.spot_requests.values().any(|request| request.persistent && request.may_launch());
    for member in pass.members(|member| {
        !member.is_leaving() && Some(&member.id) != current.as_ref().map(|current| &current.id)
    }) {
        match member.reclaim_at.map(|at| at + seconds(30)) {
            // It is left its two minutes.
            Some(overdue) if pass.now < overdue => {
                pass.wait(format!("Waiting for EC2 to reclaim {}.", member.id), overdue)
            }
            Some(_) => drain::dismiss(pass, &member, Departure::Interrupted),
            None if member.launch == digest => drain::dismiss(pass, &member, Departure::Surplus),
            None if serving || exclusive => drain::dismiss(pass, &member, Departure::Outdated),
            None => {}
        }
    }
    drain::advance(pass, ended, &Keep::default());
}

fn follow_requests(pass: &mut Pass, spec: &RequestSpec, state: &mut RequestState) {
    let observed = pass.observed;
    for request in pass.ledger.requests.clone().keys().filter_map(|id| observed.spot_requests.get(id)) {
        let counts =
            request.instance.as_ref().and_then(|id| pass.ledger.members.get(id)).is_some_and(Member::counts);
        if counts || state.request.is_none() {
            state.request = Some(request.id.clone());
        }
        if request.state.is_live() {
            members::tags::claim(pass, request.id.as_str(), &request.tags);
        }
        let expired = spec.valid_until.is_some_and(|until| until <= pass.now);
        // A one-time request can still be `open` just after its launch, and launches nothing more.
        let why = if request.persistent && request.behavior == InterruptionBehavior::Terminate
            || relaunching::is_imminent(pass, request)
        {
            Some("so that spotkeeper launches the next instance, with its tags")
        } else {
            expired.then_some("because ValidUntil has passed")
        };
        match why {
            _ if !request.may_launch() || spot_requests::is_still_the_users(pass, request) => {}
            Some(why) => {
                state.cancelled = Some(request.id.clone());
                spot_requests::cancel(pass, request, why);
            }
            None => spec.valid_until.into_iter().for_each(|until| pass.plan.remind(until)),
        }
        if counts
            && request.state == SpotRequestState::Cancelled
            && !expired
            && state.cancelled.as_ref() != Some(&request.id)
        {
            state.cancelled = Some(request.id.clone());
            let reason =
                format!("{} was cancelled from outside, and its instance is left running.", request.id);
            pass.note(Event::Noticed, reason);
        }
    }
}

fn follow_instance(pass: &mut Pass, member: &Member, state: &mut RequestState) {
    let id = &member.id;
    match pass.instance(id) {
        Some(instance) if instance.is_stopped() => {
            let by_ec2 =
                instance.state_reason.as_ref().is_some_and(|(code, _)| code.starts_with("Server.Spot"));
            if pass.given.status.state != State::Stopped && by_ec2 {
                pass.note_on(id, Event::Interrupted, "EC2 stopped it, and will start it again when it can.");
            }
            let starter =
                if by_ec2 { "EC2 starts it when the pool has room" } else { "it is left for you to start" };
            pass.state(State::Stopped, format!("{id} is stopped; {starter}."));
            pass.plan.host = Some(id.clone());
        }
        Some(instance) if health::boot(pass, member) && instance.addresses.private_ip.is_some() => {
            // With no stack waiting, the guest may be in use although its mounts cannot be confirmed.
            pass.ledger.has_served |= pass.given.operation.is_none();
            match mounts::standing(pass, member) {
                Standing::Mounted if member.phase == Phase::Starting => health::start_serving(pass, member),
                Standing::Failed(cause) => pass.fail(cause),
                Standing::Mounted | Standing::Awaited | Standing::Unknown => {}
            }
            state.fulfilled = Some(member.launch.clone());
            pass.state(State::Running, format!("{id} is running as {}.", instance.pool));
            pass.plan.host = Some(id.clone());
        }
        Some(instance) if instance.is_running() => {
            pass.wait_since(format!("Waiting for the address of {id}."), member.launched_at)
        }
        _ => pass.await_event(format!("Waiting for {id} to run."), member.launched_at),
    }
}

/// Whether a throttled launch may be sent again with no read. `renew` withdraws it when the request expires.
pub fn wants_launch(spec: &RequestSpec, now: Time) -> bool {
    spec.valid_until.is_none_or(|until| now < until)
}

fn renew(pass: &mut Pass, revision: &Revision, spec: &RequestSpec, state: &RequestState) {
    let fulfilled = state.is_fulfilled(revision);
    if spec.request_type == RequestType::OneTime && fulfilled {
        return pass
            .state(State::Closed, "Its one instance has ended, and a one-time request gets no other.");
    }
    if let Some(until) = spec.valid_until.filter(|_| !wants_launch(spec, pass.now)) {
        members::launch::withdraw_unsent(pass);
        if !fulfilled && spec.wait_for_fulfillment {
            pass.fail(format!("ValidUntil, {until}, passed before the request was fulfilled."));
        }
        return pass.state(State::Closed, format!("It expired at {until}."));
    }
    if !pass.ledger.intents.is_empty() {
        return;
    }
    pass.state(State::Holding, "");
    if let Some(from) = spec.valid_from.filter(|from| pass.now < *from) {
        return pass.wait(format!("not-scheduled-yet: it becomes valid at {from}."), from);
    }
    let stops = spec.interruption_behavior != InterruptionBehavior::Terminate;
    let may_launch = |id: &&_| pass.observed.spot_requests.get(*id).map_or(stops, SpotRequest::may_launch);
    let live = pass.ledger.requests.keys().find(may_launch);
    if let Some(id) = live.cloned() {
        return pass
            .await_event(format!("Waiting until EC2 can launch no more for {id}."), pass.unsettled_since());
    }
    if let Some(address) = spec.private_ip_address.filter(|_| !pass.ledger.members.is_empty()) {
        let reason = format!("Waiting for the old instance to give up {address}.");
        return pass.await_event(reason, pass.unsettled_since());
    }
    if failures::is_held(pass, PoolRefusals::BackOff) {
        return;
    }
    let mut pools = revision.pools([&spec.instance_type]);
    pools.retain(|pool| pass.observed.inbox.followers.iter().all(|follower| follower.zone == pool.zone));
    let Some(place) =
        failures::in_turn(pass, &pools, PoolRefusals::BackOff).and_then(|pool| revision.place(pool))
    else {
        return pass.fail("The volumes that follow this request are in a zone that it cannot launch in.");
    };
    let why = if fulfilled { "its last instance is lost" } else { "it has no instance" };
    let reason = format!("Launching {}, because {why}.", place.pool);
    let purchase = Purchase::Spot {
        max_price: spec.spot_price,
        behavior: spec.interruption_behavior,
        // EC2 cannot move a request's end, so spotkeeper cancels it when the time comes.
        valid_until: None,
    };
    let method = LaunchMethod::Direct {
        machine: Box::new(revision.machine(None)),
        network: Network::New { address: spec.private_ip_address, outlives_instance: false },
        place,
    };
    let launch = NewLaunch { count: 1, purchase, method, purpose: Purpose::Capacity, reason, detail: None };
    members::launch::open(pass, revision, launch);
    if pass.ledger.launch_failures.is_none() {
        pass.state(State::Pending, "");
    }
}

fn remove(pass: &mut Pass, revision: &Revision, spec: &RequestSpec, ended: &Ended) {
    let worth_keeping = pass.ledger.has_served || revision.pins.imported.is_some();
    if worth_keeping && revision.disposal(spec.on_delete.instance) == Disposal::Keep {
        for member in pass.members(Member::counts) {
            members::delete::keep_instance(pass, &member);
        }
        if pass.ledger.members.values().any(Member::counts) {
            return;
        }
    }
    members::delete::remove_all(pass, ended);
}
