//! The embedded backend as a service sees it, on the real clock.

mod periodic;
mod settle;
mod start_up;
