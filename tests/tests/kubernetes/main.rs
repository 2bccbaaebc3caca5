//! Runs against a real etcd, API server, scheduler and controller manager, under the shipped RBAC role.
//! Only the kubelets are played by the tests.

mod access;
mod adapter;
mod control_plane;
mod draining;
mod objects;
mod outage;
mod pools;
mod scaling;
mod stage;
