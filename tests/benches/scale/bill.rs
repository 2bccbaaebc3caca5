//! Counted requests at list prices in us-east-1, with no free tier. Lambda's running time is not counted.

use spotkeeper_tests::World;
use spotkeeper_tests::services::dynamodb::Capacity;

const PER_INVOCATION: f64 = 0.20 / 1e6;
const PER_TRANSITION: f64 = 0.025 / 1e3;
const PER_READ_UNIT: f64 = 0.125 / 1e6;
const PER_WRITE_UNIT: f64 = 0.625 / 1e6;
const PER_EVENT: f64 = 1.0 / 1e6;
const PER_METRIC_READ: f64 = 0.01 / 1e3;
const PER_QUEUE_READ: f64 = 0.40 / 1e6;

pub struct Usage {
    invocations: usize,
    transitions: usize,
    table: Capacity,
    events: usize,
    metric_reads: usize,
    queue_reads: usize,
}

impl Usage {
    pub fn of(world: &World) -> Self {
        Self {
            invocations: world.invocations().len(),
            // The start and the end of an execution are billed as transitions too.
            transitions: world.executions().iter().map(|execution| execution.transitions.len() + 2).sum(),
            table: world.table().consumed,
            events: world.published().len(),
            metric_reads: world.calls_to("GetMetricStatistics").len(),
            queue_reads: world.calls_to("GetQueueAttributes").len(),
        }
    }

    pub fn dollars_since(&self, earlier: &Self) -> f64 {
        self.dollars() - earlier.dollars()
    }

    fn dollars(&self) -> f64 {
        self.invocations as f64 * PER_INVOCATION
            + self.transitions as f64 * PER_TRANSITION
            + self.table.read_units * PER_READ_UNIT
            + self.table.write_units * PER_WRITE_UNIT
            + self.events as f64 * PER_EVENT
            + self.metric_reads as f64 * PER_METRIC_READ
            + self.queue_reads as f64 * PER_QUEUE_READ
    }
}
