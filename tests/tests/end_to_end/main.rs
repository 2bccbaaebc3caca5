//! The real template, state machine and binaries, driven through CloudFormation and the command.
//!
//! Most tests share one sandbox, so each uses instance types of its own when it changes capacity. Those
//! under `anywhere` need no control over EC2, and `make test-live` runs them in a real account. Those that
//! are ignored need other programs, and `make test-front-ends` runs them.

mod access;
mod anywhere;
mod cdk;
mod command;
mod dashboard;
mod examples;
mod installation;
mod interruptions;
mod scaling;
mod scan;
mod support;
mod templates;
mod terraform;
