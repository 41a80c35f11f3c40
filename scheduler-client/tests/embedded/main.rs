//! The embedded backend as a service sees it, on the real clock.

mod crash;
mod dependencies;
mod one_off;
mod periodic;
mod preview;
mod settle;
mod start_up;
mod support;
