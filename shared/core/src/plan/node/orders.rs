//! Pause, resume and recycle, whoever asks: an operator, a schedule or the template.

use super::{Node, NodeMemory};
use crate::plan::pass::Pass;
use crate::record::{Event, Ledger};
use crate::spec::{DesiredState, NodeSpec, ScheduledAction};
use crate::{Time, seconds};

/// Firings missed for longer than this are not made up for.
const CATCH_UP: chrono::TimeDelta = seconds(8 * 24 * 3600);

impl NodeMemory {
    pub(crate) fn order(&mut self, action: ScheduledAction, ledger: &Ledger) {
        match action {
            ScheduledAction::Pause => self.ordered_state = Some(DesiredState::Paused),
            ScheduledAction::Resume => self.ordered_state = Some(DesiredState::Running),
            ScheduledAction::Recycle => self.recycle_through = Some(ledger.sequence),
        }
    }

    /// The last firing of each schedule that has fired since they were followed, oldest first.
    pub(crate) fn unfollowed_firings(&self, spec: &NodeSpec, now: Time) -> Vec<(Time, ScheduledAction)> {
        let read = self.schedules_read.unwrap_or(now).max(now - CATCH_UP);
        let mut fired = Vec::new();
        for schedule in &spec.schedules {
            let firings = std::iter::successors(schedule.next_after(read), |at| schedule.next_after(*at));
            fired.extend(firings.take_while(|at| *at <= now).last().map(|at| (at, schedule.action)));
        }
        fired.sort();
        fired
    }
}

impl Node<'_> {
    pub(super) fn follow_schedules(&mut self, pass: &mut Pass) {
        let now = pass.now;
        let fired = self.memory.unfollowed_firings(self.spec, now);
        for schedule in &self.spec.schedules {
            schedule.next_after(now).into_iter().for_each(|at| pass.agenda.remind(at));
        }
        if !fired.is_empty() || self.memory.schedules_read.is_none() {
            self.memory.schedules_read = Some(now);
        }
        for (at, action) in fired {
            self.memory.order(action, &pass.ledger);
            pass.note(Event::Requested, format!("A schedule asked for a {action} at {at}."));
        }
    }
}
