use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc;
use std::time::Duration;

use executor_runtime::pool::Activity;
use executor_runtime::{Pool, interrupt};

use crate::support::*;

#[test]
fn without_an_interrupt_it_is_an_ordinary_stream() -> io::Result<()> {
    let (listener, address) = silent_server();
    let port = address.port();
    let streams = [
        interrupt::connect(address)?,
        interrupt::connect(&[address][..])?,
        interrupt::connect(address.to_string())?,
        interrupt::connect(("127.0.0.1", port))?,
        interrupt::connect(("localhost", port))?,
        start(move || interrupt::connect(format!("localhost:{port}").as_str())).returned()?,
    ];
    for mut client in streams {
        let mut server = listener.accept()?.0;
        client.write_all(b"ping")?;
        client.shutdown(Shutdown::Write)?;
        assert_eq!(io::read_to_string(&server)?, "ping");
        server.write_all(b"pong")?;
        drop(server);
        assert_eq!(io::read_to_string(&client)?, "pong");
    }
    Ok(())
}

#[test]
fn ordinary_failures_keep_their_kind() {
    // Bound, so that the port stays ours, but not listening.
    let closed = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    let any_port: std::net::SocketAddr = "127.0.0.1:0".parse().unwrap();
    closed.bind(&any_port.into()).unwrap();
    let refusing = closed.local_addr().unwrap().as_socket().unwrap();
    let error = interrupt::connect(refusing).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::ConnectionRefused);
    let error = interrupt::connect("no port").unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::InvalidInput);

    let (_listener, listening) = silent_server();
    let stream = interrupt::connect(&[refusing, listening][..]).unwrap();
    assert_eq!(stream.peer_addr().unwrap(), listening);
}

#[test]
fn a_time_out_releases_a_read_without_abandoning_the_worker() {
    let (_listener, address) = silent_server();
    let pool = Pool::builder("io").grace(PATIENCE * 2).build().unwrap();
    let read = move || io::read_to_string(interrupt::connect(address)?);
    let task = pool.task().timeout(Duration::from_millis(50)).submit(read);
    let Ok(Err(error)) = task.unwrap().join_timeout(PATIENCE) else {
        panic!("the task should have failed");
    };
    assert!(error.is_timeout() && !error.is_abandoned());
}

#[test]
fn half_an_answer_is_an_error_and_so_is_every_later_call() {
    let (client, mut server) = connected_pair();
    server.write_all(b"half").unwrap();
    let task = start(move || {
        let mut stream = interrupt::Stream::from(client);
        let first = stream.read_to_end(&mut Vec::new());
        [first, stream.read(&mut [0]), stream.write(b"more")]
    });
    let results = task.until(Activity::WaitingOnSocket).cancel().returned();
    results.into_iter().for_each(assert_interrupted);
}

#[test]
fn a_blocked_write_fails_instead_of_coming_up_short() {
    let (_listener, address) = silent_server();
    let task = start(move || interrupt::connect(address)?.write(&vec![0; 64 << 20]));
    assert_interrupted(task.until(Activity::WaitingOnSocket).cancel().returned());
}

#[test]
#[cfg(target_os = "linux")]
fn a_connect_to_a_full_backlog_is_released() {
    let (listener, address) = silent_server();
    socket2::SockRef::from(&listener).listen(0).unwrap();
    let _fills_the_backlog = TcpStream::connect(address).unwrap();
    let task = start(move || interrupt::connect(address));
    assert_interrupted(task.until(Activity::WaitingOnIo).cancel().returned());
}

#[test]
fn a_stream_handed_on_is_safe_from_its_first_task() -> io::Result<()> {
    let (listener, address) = silent_server();
    let (hand_on, handed_on) = mpsc::channel();
    let first = start(move || {
        let mut stream = interrupt::connect(address)?;
        stream.write_all(b"one ")?;
        hand_on.send(stream).unwrap();
        Ok(interrupt::sleep(PATIENCE)?)
    });
    let mut stream = handed_on.recv().unwrap();
    assert_interrupted(first.cancel().returned());
    start(move || stream.write_all(b"two")).returned()?;
    assert_eq!(io::read_to_string(listener.accept()?.0)?, "one two");
    Ok(())
}
