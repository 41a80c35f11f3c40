//! The embedded backend as a service sees it, on the real clock.

mod settle;
mod start_up;
