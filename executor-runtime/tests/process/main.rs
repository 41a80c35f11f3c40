//! Process isolation. This program is the test runner, the service under test and the job's process.

#[cfg(target_os = "linux")]
mod cases;
#[cfg(target_os = "linux")]
mod service;

fn main() {
    #[cfg(target_os = "linux")]
    {
        service::play_part();
        libtest_mimic::run(&libtest_mimic::Arguments::from_args(), cases::all()).exit()
    }
}
