//! One file's SHA-256, and its line in `sha256sum`'s format.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use executor_runtime::interrupt;
use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};

pub(crate) struct Checksum {
    /// The path below the audited directory, which need not be UTF-8.
    pub(crate) name: Vec<u8>,
    pub(crate) digest: [u8; 32],
}

/// Opens a regular file and gives its size. Something else may have taken its place since the
/// directory was read, so this neither follows a link nor waits for a FIFO's writer.
pub(crate) fn open(path: &Path) -> io::Result<(File, u64)> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("no longer a regular file"));
    }
    Ok((file, metadata.len()))
}

/// Hashes all of `file`, telling `on_read` the size of each piece. It stops when interrupted.
pub(crate) fn digest(
    mut file: File,
    buffer: &mut [u8],
    mut on_read: impl FnMut(u64),
) -> io::Result<[u8; 32]> {
    let mut hasher = Sha256::new();
    loop {
        interrupt::check()?;
        match file.read(buffer) {
            Ok(0) => return Ok(hasher.finalize().into()),
            Ok(length) => {
                hasher.update(&buffer[..length]);
                on_read(length as u64);
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

impl Checksum {
    /// A name with a backslash or a line break is escaped, and its line starts with a backslash.
    pub(crate) fn write_line(&self, out: &mut impl Write) -> io::Result<()> {
        if self.name.iter().any(|byte| b"\\\n\r".contains(byte)) {
            out.write_all(b"\\")?;
        }
        write!(out, "{}  ", hex::encode(self.digest))?;
        for &byte in &self.name {
            match byte {
                b'\\' => out.write_all(br"\\")?,
                b'\n' => out.write_all(br"\n")?,
                b'\r' => out.write_all(br"\r")?,
                _ => out.write_all(&[byte])?,
            }
        }
        out.write_all(b"\n")
    }
}
