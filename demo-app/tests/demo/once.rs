use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::tempdir;

use crate::demo;

fn audit(dir: &Path) -> Command {
    let mut command = demo();
    command.arg("--once").arg("--dir").arg(dir);
    command
}

fn write(dir: &Path, name: impl AsRef<[u8]>, content: impl AsRef<[u8]>) {
    let path = dir.join(OsStr::from_bytes(name.as_ref()));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn sha256sum(dir: &Path) -> Vec<u8> {
    let script = r"find . -type f -printf '%P\0' | LC_ALL=C sort -z | xargs -0 -r sha256sum --";
    let output = Command::new("sh")
        .args(["-c", script])
        .current_dir(dir)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[test]
fn prints_exactly_what_sha256sum_does() {
    let dir = tempdir().unwrap();
    let dir = dir.path();
    let names: [&[u8]; 13] = [
        b"a/b",
        b"a.b",
        b"a-b",
        b"B",
        b".hidden",
        b" two  spaces ",
        b"back\\slash",
        b"new\nline/x",
        b"carriage\rreturn",
        b"tab\t*",
        b"not-utf8-\xff\xfe",
        "结算".as_bytes(),
        b"--help",
    ];
    names.iter().for_each(|name| write(dir, name, name));
    (0..300).for_each(|n| write(dir, format!("many/{}/{n}", n % 2), n.to_string()));
    (0..2).for_each(|n| write(dir, format!("many/large{n}"), vec![n; (4 << 20) + 1]));
    write(dir, "empty", "");
    fs::create_dir(dir.join("empty-dir")).unwrap();
    for (link, target) in [
        ("to-file", "B"),
        ("to-dir", "a"),
        ("loop", "."),
        ("dangling", "gone"),
    ] {
        symlink(target, dir.join(link)).unwrap();
    }
    assert!(
        Command::new("mkfifo")
            .arg(dir.join("fifo"))
            .status()
            .unwrap()
            .success()
    );
    let expected = sha256sum(dir).escape_ascii().to_string();

    let mut relative = audit(Path::new("./"));
    relative
        .current_dir(dir)
        .env("EXECUTOR_JOBS__AUDIT__SHARDS", "7");
    let mut on_one_thread = audit(&dir.join("loop"));
    on_one_thread
        .env("EXECUTOR_POOLS__HASH__MAX_THREADS", "1")
        .env("EXECUTOR_POOLS__HASH__QUEUE_CAPACITY", "1");
    for mut command in [audit(dir), relative, on_one_thread] {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", stderr(&output));
        assert_eq!(output.stdout.escape_ascii().to_string(), expected);
        assert!(
            stderr(&output).contains("audited 316 files"),
            "{}",
            stderr(&output)
        );
    }
}

#[test]
fn what_is_unreadable_is_named_and_fails_the_audit_but_not_the_rest() {
    for (locked, named) in [("secret/file", "secret/file"), ("secret", "\"secret\"")] {
        let home = tempdir().unwrap();
        fs::set_permissions(&home, Permissions::from_mode(0o755)).unwrap();
        let dir = home.path().join("data");
        write(&dir, "open", "1");
        let expected = sha256sum(&dir);
        write(&dir, "secret/file", "2");

        let mut command = audit(&dir);
        if rustix::process::geteuid().is_root() {
            // Root reads everything, and nobody else may be able to reach the build directory.
            let copy = home.path().join("demo");
            assert!(
                Command::new("cp")
                    .arg(command.get_program())
                    .arg(&copy)
                    .status()
                    .unwrap()
                    .success()
            );
            command = Command::new(copy);
            command
                .env_clear()
                .arg("--once")
                .arg("--dir")
                .arg(&dir)
                .uid(65534)
                .gid(65534);
        }
        fs::set_permissions(dir.join(locked), Permissions::from_mode(0o000)).unwrap();
        let output = command.output().unwrap();
        fs::set_permissions(dir.join(locked), Permissions::from_mode(0o700)).unwrap();

        assert_eq!((output.status.code(), &output.stdout), (Some(1), &expected));
        assert!(
            stderr(&output).contains(named) && stderr(&output).contains("; 1 unreadable"),
            "{}",
            stderr(&output)
        );
    }
}

#[test]
fn a_directory_that_is_missing_or_a_file_is_named() {
    let dir = tempdir().unwrap();
    write(dir.path(), "plain-file", "");
    for name in ["missing", "plain-file"] {
        let output = audit(&dir.path().join(name)).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(output.stdout.is_empty() && stderr(&output).contains(name));
    }
}

#[test]
fn opens_no_port_and_leaves_no_files() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let dir = tempdir().unwrap();
    let mut command = audit(dir.path());
    command
        .current_dir(&dir)
        .env("HOME", dir.path())
        .env("TMPDIR", dir.path());
    let output = command
        .env(
            "EXECUTOR_ADMIN__LISTEN",
            taken.local_addr().unwrap().to_string(),
        )
        .output()
        .unwrap();
    assert!(
        output.status.success() && output.stdout.is_empty(),
        "{output:?}"
    );
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_closed_pipe_is_no_error_but_a_full_disk_is() {
    let dir = tempdir().unwrap();
    write(dir.path(), "file", "1");
    let closed = || std::io::pipe().unwrap().1;
    assert!(
        audit(dir.path())
            .stdout(closed())
            .stderr(closed())
            .status()
            .unwrap()
            .success()
    );
    let output = audit(dir.path()).stdout(closed()).output().unwrap();
    assert!(
        output.status.success() && !stderr(&output).contains("pipe"),
        "{output:?}"
    );

    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    let output = audit(dir.path()).stdout(full).output().unwrap();
    assert!(
        !output.status.success() && stderr(&output).contains("cannot write"),
        "{output:?}"
    );
}
