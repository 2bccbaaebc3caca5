//! What holds for every kind of resource, shown on the simplest.

mod cancellation;
mod console;
mod formats;
mod protocol;
mod strays;
mod template;
mod throttling;
mod visibility;
