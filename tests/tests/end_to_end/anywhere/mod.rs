//! Tests that use only what a real account offers. They need a default VPC.

mod attachment;
mod facts;
mod group;
mod mounts;
mod node;
mod request;
