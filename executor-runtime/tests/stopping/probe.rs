use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use executor_runtime::pool::Activity;
use executor_runtime::{Pool, interrupt};

use crate::support::*;

#[test]
fn a_busy_loop_spins_and_uses_cpu_whatever_its_thread_is_called() {
    // The kernel cuts this name inside a character.
    let pool = Pool::builder("busy").thread_name("a) S (池池池池池");
    let pool = pool.build().unwrap();
    let task = pool.submit(|| while interrupt::check().is_ok() {}).unwrap();
    eventually("a spinning task that has used CPU", || {
        pool.tasks().iter().any(|task| {
            task.activity == Some(Activity::Spinning)
                && task.cpu_time >= Some(Duration::from_millis(20))
        })
    });
    task.cancel();
}

#[test]
fn a_held_mutex_shows_as_a_lock() {
    let mutex = Arc::new(Mutex::new(()));
    let _held = mutex.lock().unwrap();
    let contended = Arc::clone(&mutex);
    start(move || drop(contended.lock())).until(Activity::WaitingOnLock);
}

#[test]
fn a_silent_server_shows_as_a_socket_however_it_is_read() {
    let (mut client, _server) = connected_pair();
    start(move || client.read(&mut [0])).until(Activity::WaitingOnSocket);
    let (client, _server) = connected_pair();
    start(move || rustix::io::read(client, &mut [0])).until(Activity::WaitingOnSocket);
}

#[test]
fn a_pipe_is_not_taken_for_a_socket() {
    let (reader, _writer) = io::pipe().unwrap();
    start(move || io::read_to_string(reader)).until(Activity::WaitingOnIo);
}

#[test]
fn neither_kind_of_sleep_is_taken_for_a_lock() {
    start(|| std::thread::sleep(PATIENCE)).until(Activity::Sleeping);
    start(|| interrupt::sleep(PATIENCE * 2))
        .until(Activity::Sleeping)
        .cancel();
}

#[test]
fn waiting_for_a_command_shows_as_a_child() {
    let mut cat = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let _keeps_it_running = cat.stdin.take();
    start(move || cat.wait()).until(Activity::WaitingOnChild);
}
