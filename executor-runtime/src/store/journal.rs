//! The file to which every change is appended before it is acknowledged.
//!
//! A frame is one batch: its length, a checksum of that length, a checksum of the batch, and the batch.
//! A crash can leave the last frame short, and a power loss can leave zeros in place of the file's end.
//! Anything else that does not add up is damage.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::{StoreError, directory};

const HEADER_BYTES: usize = 12;
/// How much room a disk must have before it counts as working again.
const PROBE_BYTES: usize = 64 * 1024;

fn checksum(bytes: &[u8]) -> [u8; 4] {
    (xxh3_64(bytes) as u32).to_le_bytes()
}

pub(super) fn frame(batch: &[u8], out: &mut Vec<u8>) {
    let length = (batch.len() as u32).to_le_bytes();
    out.extend(length);
    out.extend(checksum(&length));
    out.extend(checksum(batch));
    out.extend_from_slice(batch);
}

/// Gives each whole batch in the file to `apply`, and returns how many bytes they take.
pub(super) fn replay(path: &Path, mut apply: impl FnMut(&[u8])) -> Result<u64, StoreError> {
    let bytes = std::fs::read(path).map_err(StoreError::io(path))?;
    let zeros_from = bytes
        .iter()
        .rposition(|&byte| byte != 0)
        .map_or(0, |at| at + 1);
    let mut at = 0;
    while let Some((header, rest)) = bytes[at..].split_first_chunk::<HEADER_BYTES>() {
        let (&[length, of_length, of_batch], _) = header.as_chunks::<4>() else {
            unreachable!("a header is three words");
        };
        let mut end = at + HEADER_BYTES;
        if checksum(&length) == of_length {
            let Some(batch) = rest.get(..u32::from_le_bytes(length) as usize) else {
                break;
            };
            end += batch.len();
            if checksum(batch) == of_batch {
                apply(batch);
                at = end;
                continue;
            }
        }
        // Batches end in zeros too, so those of a lost write must start where a write or a sector does.
        if zeros_from <= at || zeros_from.next_multiple_of(512) < end {
            break;
        }
        let detail = format!("the entry at byte {at} does not match its checksum");
        return Err(StoreError::damaged(path, detail));
    }
    Ok(at as u64)
}

/// Through a handle of its own, as Windows lets one that appends change no length.
fn cut(path: &Path, length: u64) -> io::Result<()> {
    File::options().write(true).open(path)?.set_len(length)
}

#[derive(Debug)]
pub(super) struct Journal {
    pub(super) path: PathBuf,
    pub(super) file: Arc<File>,
    /// Where the last whole frame ends.
    length: u64,
}

impl Journal {
    /// Opens or makes the file, and cuts off whatever follows its first `length` bytes.
    pub(super) fn open(path: PathBuf, length: u64) -> Result<Self, StoreError> {
        let open = || {
            let file = File::options().create(true).append(true).open(&path)?;
            cut(&path, length)?;
            if length == 0 {
                path.parent().map_or(Ok(()), directory::sync)?;
            }
            io::Result::Ok(file)
        };
        let file = Arc::new(open().map_err(StoreError::io(&path))?);
        Ok(Self { path, file, length })
    }

    /// After an error nothing may be appended until [`probe`](Self::probe) has succeeded.
    pub(super) fn append(&mut self, frames: &[u8]) -> Result<(), StoreError> {
        if let Err(error) = (&*self.file).write_all(frames) {
            let _ = cut(&self.path, self.length);
            return Err(StoreError::io(&self.path)(error));
        }
        self.length += frames.len() as u64;
        Ok(())
    }

    /// Finds out whether the disk takes writes again.
    pub(super) fn probe(&mut self) -> Result<(), StoreError> {
        let cut = || cut(&self.path, self.length);
        let written = cut().and_then(|()| (&*self.file).write_all(&vec![0; PROBE_BYTES]));
        written.and(cut()).map_err(StoreError::io(&self.path))
    }
}
