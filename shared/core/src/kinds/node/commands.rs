//! Pause, resume and recycle, whoever asks: an operator, a schedule or the template.

use super::context::{Node, has_no_instance};
use super::{copy, import, leave};
use crate::Time;
use crate::kinds::change::NodeCommand;
use crate::members::{self, drain};
use crate::pass::Pass;
use crate::record::{Backup, Departure, Event, Ledger, NodeState, Revision, State};
use crate::spec::{NodeSpec, Schedule, ScheduledAction, due_schedules};

pub fn follow_schedules(node: &mut Node, pass: &mut Pass) {
    let now = pass.now;
    let until = node.state.schedules_read.filter(|_| import::awaits_stack(pass)).unwrap_or(now);
    let mut fired = due_schedules(&node.spec.schedules, |it| &it.when, node.state.schedules_read, until);
    fired.sort_by_key(|(at, schedule)| (*at, schedule.action));
    for schedule in &node.spec.schedules {
        schedule.when.next_after(now).into_iter().for_each(|at| pass.plan.remind(at));
    }
    if !fired.is_empty() || node.state.schedules_read.is_none() {
        node.state.schedules_read = Some(now);
    }
    for (at, &Schedule { action, .. }) in fired {
        node.state.order(action, pass.ledger);
        pass.note(Event::Requested, format!("A schedule asked for a {action} at {at}."));
    }
}

pub fn pause(node: &mut Node, pass: &mut Pass) {
    members::launch::withdraw_unsent(pass);
    for member in pass.members(|_| true) {
        if leave::can_be_ended(pass, &member) {
            drain::dismiss(pass, &member, Departure::Paused);
        }
    }
    pass.ledger.outage.paused();
    pass.state(
        if has_no_instance(pass) { State::Paused } else { State::Moving },
        "Paused, with no instance.",
    );
    copy::abandon_move(node);
}

/// Whether a throttled launch may be sent again with no read. A pause and a restore withdraw it, and a schedule may pause.
pub fn wants_launch(spec: &NodeSpec, state: &NodeState, now: Time) -> bool {
    !state.is_paused(spec)
        && state.restore.is_none()
        && due_schedules(&spec.schedules, |it| &it.when, state.schedules_read, now).is_empty()
}

/// The error completes a sentence that begins with the node's name.
pub fn command(
    command: &NodeCommand,
    revision: &Revision,
    spec: &NodeSpec,
    state: &mut NodeState,
    ledger: &Ledger,
) -> Result<(), String> {
    match command {
        NodeCommand::Pause => state.order(ScheduledAction::Pause, ledger),
        NodeCommand::Resume => state.order(ScheduledAction::Resume, ledger),
        NodeCommand::Recycle { from_backup: None } if state.is_paused(spec) => {
            return Err("is paused. Resume gives it a new instance.".into());
        }
        NodeCommand::Recycle { from_backup: None } => state.order(ScheduledAction::Recycle, ledger),
        NodeCommand::Recycle { from_backup: Some(wanted) } => {
            let is_usable = |backup: &&Backup| backup.complete && backup.epoch == revision.pins.root_epoch;
            let is_named =
                |backup: &&Backup| wanted.eq_ignore_ascii_case("latest") || backup.id.as_str() == wanted;
            let Some(backup) = state.backups.iter().rev().filter(is_usable).find(is_named) else {
                return Err(format!(
                    "has no completed backup {wanted:?} of its present root. Describe lists its backups."
                ));
            };
            state.restore = Some(backup.id.clone());
        }
    }
    Ok(())
}
