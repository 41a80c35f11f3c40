use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc;

use executor_runtime::interrupt;
use executor_runtime::pool::Activity;

use crate::support::*;

#[test]
#[cfg(target_os = "linux")]
fn a_guarded_read_fails_and_so_does_the_peers() {
    let (client, mut server) = connected_pair();
    server.write_all(b"half").unwrap();
    let task = start(move || {
        let guard = interrupt::guard(&client).unwrap();
        // As with TLS, what reads is a wrapper that knows nothing of the guard.
        let mut wrapper = io::BufReader::new(client);
        let first = wrapper.read_to_end(&mut Vec::new());
        ([first, wrapper.read(&mut [0])], guard.release())
    });
    let (reads, released) = task.until(Activity::WaitingOnSocket).cancel().returned();
    for read in reads {
        assert_ne!(read.unwrap_err().kind(), io::ErrorKind::Interrupted);
    }
    assert_eq!(released.unwrap_err().reason(), interrupt::Reason::Cancelled);
    assert!(io::read_to_string(server).is_err());
}

#[test]
fn a_guarded_write_fails() {
    let (mut client, _server) = connected_pair();
    let task = start(move || {
        let _guard = interrupt::guard(&client).unwrap();
        client.write_all(&vec![0; 64 << 20])
    });
    let written = task.until(Activity::WaitingOnSocket).cancel().returned();
    assert!(written.is_err());
}

#[test]
fn on_a_unix_socket_the_release_reports_the_interrupt() {
    let (client, _server) = UnixStream::pair().unwrap();
    let task = start(move || {
        let guard = interrupt::guard(&client)?;
        let text = io::read_to_string(&client)?;
        guard.release()?;
        Ok(text)
    });
    assert_interrupted(task.until(Activity::WaitingOnSocket).cancel().returned());
}

#[test]
fn a_late_interrupt_spares_a_released_socket() {
    let (client, server) = connected_pair();
    let (give_back, given_back) = mpsc::channel();
    let task = start(move || {
        interrupt::guard(&client)?.release()?;
        drop(interrupt::guard(&client)?);
        give_back.send(client).unwrap();
        Ok(interrupt::sleep(PATIENCE)?)
    });
    let mut client = given_back.recv().unwrap();
    assert_interrupted(task.cancel().returned());
    client.write_all(b"intact").unwrap();
    drop(client);
    assert_eq!(io::read_to_string(server).unwrap(), "intact");
}

#[test]
fn a_release_that_races_an_interrupt_tells_the_truth() {
    for _ in 0..300 {
        let (mut client, _server) = connected_pair();
        let socket = client.try_clone().unwrap();
        let (guarding, is_guarding) = mpsc::channel();
        let task = start(move || {
            let mut guard = interrupt::guard(&socket).unwrap();
            guarding.send(()).unwrap();
            loop {
                guard.release()?;
                match interrupt::guard(&socket) {
                    Ok(next) => guard = next,
                    Err(_) => return Ok::<(), interrupt::Interrupted>(()),
                }
            }
        });
        is_guarding.recv().unwrap();
        let released = task.cancel().returned();
        assert_eq!(client.write(b"x").is_ok(), released.is_ok());
    }
}

#[test]
fn an_interrupt_spares_the_socket_that_took_over_the_descriptor() {
    let (first, _first_server) = connected_pair();
    let (second, second_server) = connected_pair();
    let (reused, is_reused) = mpsc::channel();
    let task = start(move || {
        let _guard = interrupt::guard(&first)?;
        let mut descriptor = first.into();
        rustix::io::dup2(second, &mut descriptor)?;
        reused.send(std::net::TcpStream::from(descriptor)).unwrap();
        Ok(interrupt::sleep(PATIENCE)?)
    });
    let mut second = is_reused.recv().unwrap();
    assert_interrupted(task.cancel().returned());
    second.write_all(b"intact").unwrap();
    second.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(io::read_to_string(second_server).unwrap(), "intact");
}

#[test]
fn what_is_not_a_socket_is_refused() {
    assert!(interrupt::guard(&tempfile::tempfile().unwrap()).is_err());
}
